package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/agent/textcalls"
	"github.com/volley/volley/trajectory"
)

// Service runs a job's episodes as they are asked for, into one run folder. It is safe for concurrent use.
type Service struct {
	v     *variant
	valve valve

	mu    sync.Mutex
	where map[digest]trajectory.Location // of each episode's latest record
}

// Rollout asks a Service for one episode.
type Rollout struct {
	Task   *datasets.Task
	Group  string
	Sample int

	Sampling model.Sampling
	// PolicyVersion goes on each step, unless [Service.Resume] has named a later one.
	PolicyVersion *int64
	// User, if set, gives each attempt one to listen to.
	User func() agent.User
	// Model, if set, answers in place of the job's. The episode then has one attempt, and is not compacted.
	Model model.Model
}

// OpenService checks a job as [Run] does, takes its folder, and keeps warm sandboxes ready. The job may lack a dataset,
// if all tasks come inline, or a model, if every rollout brings one. The caller must Close it.
func OpenService(ctx context.Context, job *Job, options Options, warm int) (_ *Service, err error) {
	r, err := newRun(job, options)
	if err != nil {
		return nil, err
	}
	if len(r.variants) > 1 {
		return nil, fmt.Errorf("a service runs one variant: name it with --variant, from %s", listNames(r.variantNames()))
	}
	s := &Service{v: r.variants[0], where: map[digest]trajectory.Location{}}
	// A cancelled group must not wait for its replies, and an outage must not end the service.
	r.serving, s.v.models.grace = true, 0
	s.v.models.meter = func(try model.Model) model.Model { return s.valve.wrap(lingerAtEnd(ctx, s.v.meter(try))) }
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if options.Remote != nil {
		if err := r.sendAway(); err != nil {
			return nil, err
		}
	}
	if err := r.prepare(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	for found, err := range r.writer.Locations() {
		if err != nil {
			return nil, err
		}
		s.where[digestOf(found.ID)] = found.At
	}
	r.past.finished = nil // the locations say as much
	if r.away {
		return s, s.beginAway(ctx)
	} else if s.v.backend != nil && warm > 0 {
		s.v.warm = s.v.warmUp(ctx, s.catalogue().usualSpec(), warm)
	}
	return s, nil
}

// lingerAtEnd lets a call that is cut off by the end of life have its reply, which a restart will find in the journal.
func lingerAtEnd(life context.Context, next model.Model) model.Model {
	return model.Func(func(ctx context.Context, request model.Request) (model.Reply, error) {
		call, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() {
			if life.Err() != nil {
				time.AfterFunc(stopGrace, cancel)
			} else {
				cancel()
			}
		})()
		return next.Generate(call, request)
	})
}

// Job returns the job as it was resolved, which the caller must not change.
func (s *Service) Job() *Job { return s.v.job }

// Dir returns the run folder.
func (s *Service) Dir() string { return s.v.dir }

// HasModel reports whether a rollout can do without a model of its own.
func (s *Service) HasModel() bool {
	return !s.v.job.Agent.callsModel() || s.v.model != nil || s.v.script != nil
}

// Loops reports whether the agent is volley's own loop on this machine, which alone takes a rollout's User or Model.
func (s *Service) Loops() bool { return s.v.job.Agent.Kind == agentLoop && !s.v.away }

// OnHost reports whether commands run on this machine with no isolation.
func (s *Service) OnHost() bool {
	box := &s.v.job.Sandbox
	return s.v.plan.needsSandbox && box.Kind != sandboxAuto && !box.isolates()
}

// EpisodeID returns the id of a rollout's record.
func (s *Service) EpisodeID(taskID, group string, sample int) string {
	return trajectory.MemberID(taskID, s.v.name, group, sample)
}

// Record returns an episode's latest record, or nil if it has none.
func (s *Service) Record(id string) (*trajectory.Record, error) {
	s.mu.Lock()
	at, known := s.where[digestOf(id)]
	s.mu.Unlock()
	if !known {
		return nil, nil
	}
	return s.v.writer.RecordAt(at, id)
}

// Roll runs an episode unless it has finished before, and returns its record once that is durable. If the episode
// fails or ctx ends, the record has the status error. An error means that it could not be written.
func (s *Service) Roll(ctx context.Context, rollout Rollout) (*trajectory.Record, error) {
	v := s.v
	e := episode{id: s.EpisodeID(rollout.Task.ID, rollout.Group, rollout.Sample), task: rollout.Task, sample: rollout.Sample, rollout: &rollout}
	record, err := s.Record(e.id)
	if err != nil || record != nil && record.Error == nil {
		return record, err
	}
	earlier := cmp.Or(record, &trajectory.Record{}).Attempt
	if v.away {
		return s.rollAway(ctx, e, earlier)
	}
	for n := 1; ; n++ {
		record, failure := v.attempt(ctx, e, earlier+n)
		if failure != nil && ctx.Err() != nil {
			record.Error = &trajectory.Failure{Source: sourceCancelled, Message: context.Cause(ctx).Error()}
		} else if errors.Is(failure, errHalted) {
			record.Error = &trajectory.Failure{Source: sourceProvider, Message: v.halted().Error()}
		}
		if err := s.commit(record); err != nil {
			return nil, unfinished(err)
		}
		if failure == nil {
			v.whenDurable(record.Outcome)()
			return record, nil
		}
		if n >= v.job.Attempts || !v.going(ctx) || model.ClassOf(failure).Fatal() || rollout.Model != nil {
			if ctx.Err() == nil {
				v.giveUp(record, false)
			}
			return record, nil
		}
		select {
		case <-time.After(time.Duration(n) * attemptPause):
		case <-ctx.Done():
			return record, nil
		}
	}
}

func (s *Service) commit(record *trajectory.Record) error {
	at, err := s.v.writer.Commit(record)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.where[digestOf(record.ID)] = at
	}
	return err
}

// tuned returns a model that samples and labels as the rollout says.
func (r *Rollout) tuned(next model.Model) model.Model {
	if r == nil {
		return next
	}
	return model.Func(func(ctx context.Context, request model.Request) (model.Reply, error) {
		request.Sampling = r.Sampling.Over(request.Sampling)
		reply, err := next.Generate(ctx, request)
		reply.PolicyVersion = later(reply.PolicyVersion, r.PolicyVersion)
		return reply, err
	})
}

// guest returns a rollout's own model, whose text may hold calls in the job's format.
func (w *workspace) guest() (model.Model, error) {
	if parser := w.job.Model.ToolParser; parser != "" {
		return textcalls.Parsed(w.rollout.Model, parser)
	}
	return w.rollout.Model, nil
}

// Pause lets no further call of a model start, and returns once those under way have ended. No agent's clock runs meanwhile.
func (s *Service) Pause(ctx context.Context) error { return s.valve.pause(ctx) }

// Resume lets calls start again. If version is set, it goes on the steps from now on.
func (s *Service) Resume(version *int64) { s.valve.resume(version) }

// Status is how a Service stands.
type Status struct {
	Progress
	Paused        bool
	PolicyVersion *int64
	Warm          int   // sandboxes that are ready
	Halted        error // why it may spend no more
}

// Status returns how the service stands.
func (s *Service) Status() Status {
	status := Status{Warm: s.v.warm.size(), Halted: s.v.halted()}
	status.Paused, status.PolicyVersion = s.valve.state()
	s.v.tally.mu.Lock()
	defer s.v.tally.mu.Unlock()
	status.Progress = s.v.tally.now
	return status
}

// Close removes the warm sandboxes, and completes the run folder. No Roll may be under way.
func (s *Service) Close() (*Summary, error) {
	defer s.v.close()
	s.v.warm.close()
	return s.v.conclude()
}

package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/agent/textcalls"
	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

// service is a [part.Service].
type service struct {
	v      *variant
	remote part.Remote // nil if its episodes run here
	valve  valve

	mu    sync.Mutex
	where map[digest]trajectory.Location // of each episode's latest record
}

// rolloutRequest is what a service or a crew was asked for.
type rolloutRequest part.Rollout

func (o opener) Service(ctx context.Context, job *Job, warm int, remote part.Remote) (_ part.Service[Job, Summary], err error) {
	r, err := newRun(job, o.options)
	if err != nil {
		return nil, err
	}
	if len(r.variants) > 1 {
		return nil, fmt.Errorf("a service runs one variant: name it with --variant, from %s", listNames(r.variantNames()))
	}
	s := &service{v: r.variants[0], remote: remote, where: map[digest]trajectory.Location{}}
	// A cancelled group must not wait for its replies, and an outage must not end the service.
	r.serving, s.v.models.grace = true, 0
	s.v.models.meter = func(try model.Model) model.Model { return s.valve.wrap(lingerAtEnd(ctx, s.v.meter(try))) }
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if remote != nil {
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
		err = s.beginAway(ctx)
	} else if s.v.backend != nil && warm > 0 {
		s.v.warm = s.v.warmUp(ctx, s.catalogue().usualSpec(), warm)
	}
	return s, err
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

func (s *service) Job() *Job { return s.v.job }

func (s *service) HasModel() bool {
	return !s.v.job.Agent.callsModel() || s.v.model != nil || s.v.script != nil
}

func (s *service) Loops() bool { return s.v.job.Agent.Kind == agentLoop && !s.v.away }

func (s *service) OnHost() bool {
	box := &s.v.job.Sandbox
	return s.v.plan.needsSandbox && box.Kind != sandboxAuto && !box.isolates()
}

func (s *service) EpisodeID(taskID, group string, sample int) string {
	return trajectory.MemberID(taskID, s.v.name, group, sample)
}

func (s *service) Record(id string) (*trajectory.Record, error) {
	s.mu.Lock()
	at, known := s.where[digestOf(id)]
	s.mu.Unlock()
	if !known {
		return nil, nil
	}
	return s.v.writer.RecordAt(at, id)
}

func (s *service) Roll(ctx context.Context, rollout part.Rollout) (*trajectory.Record, error) {
	v := s.v
	e := episode{id: s.EpisodeID(rollout.Task.ID, rollout.Group, rollout.Sample), task: rollout.Task, sample: rollout.Sample, rollout: (*rolloutRequest)(&rollout)}
	record, err := s.Record(e.id)
	if err != nil || record != nil && record.Error == nil {
		return record, err
	}
	earlier := cmp.Or(record, &trajectory.Record{}).Attempt
	if v.away {
		return s.rollAway(ctx, e, earlier)
	}
	var failure error
	for record, failure = range v.attempts(ctx, e, earlier) {
		if failure != nil && ctx.Err() != nil {
			record.Error = &trajectory.Failure{Source: sourceCancelled, Message: context.Cause(ctx).Error()}
		} else if errors.Is(failure, errHalted) {
			record.Error = &trajectory.Failure{Source: sourceProvider, Message: v.halted().Error()}
		}
		if err := s.commit(record); err != nil {
			return nil, unfinished(err)
		}
		if rollout.Model != nil {
			break
		}
	}
	switch {
	case failure == nil:
		v.whenDurable(record.Outcome)()
	case ctx.Err() != nil:
	case errors.Is(failure, model.ErrJournal): // every further reply would be bought and lost
		return nil, unfinished(failure)
	default:
		v.giveUp(record, false)
	}
	return record, nil
}

func (s *service) commit(record *trajectory.Record) error {
	at, err := s.v.writer.Commit(record)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.where[digestOf(record.ID)] = at
	}
	return err
}

// tuned returns a model that samples and labels as the rollout says.
func (r *rolloutRequest) tuned(next model.Model) model.Model {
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

func (s *service) Pause(ctx context.Context) error { return s.valve.pause(ctx) }

func (s *service) Resume(version *int64) { s.valve.resume(version) }

func (s *service) Status() part.Status {
	status := part.Status{Warm: s.v.warm.size(), Halted: s.v.halted()}
	status.Paused, status.PolicyVersion = s.valve.state()
	s.v.tally.mu.Lock()
	defer s.v.tally.mu.Unlock()
	now := s.v.tally.now
	status.Finished, status.Mean, status.Tokens, status.CostUSD = now.Finished, now.Mean, now.Tokens, now.CostUSD
	return status
}

func (s *service) Close() (*Summary, error) {
	defer s.v.close()
	s.v.warm.close()
	return s.v.conclude()
}

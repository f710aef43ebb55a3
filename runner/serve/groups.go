package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner/internal/part"
)

// choice names a task, or brings one.
type choice struct {
	TaskID *id             `json:"task_id"`
	Task   json.RawMessage `json:"task"`
}

// order is what decides a group's episodes.
type order struct {
	choice
	Samples       *int           `json:"samples"`
	Sampling      model.Sampling `json:"sampling"`
	PolicyVersion *int64         `json:"policy_version"`
}

type groupRequest struct {
	order
	shape
	Async bool `json:"async"`
}

func (c choice) inline() bool { return len(c.Task) > 0 && string(c.Task) != "null" }

func (s *server) taskOf(c choice) (*datasets.Task, error) {
	switch {
	case c.inline() == (c.TaskID != nil):
		return nil, badRequest("give either task_id, or a row as task")
	case !c.inline():
		task, err := s.Task(string(*c.TaskID))
		if task == nil && err == nil {
			err = refuse(http.StatusNotFound, "there is no task %q: /v1/tasks lists them", text.Head(string(*c.TaskID), 200))
		}
		return task, err
	case s.OnHost() && !s.AllowLocal:
		return nil, errOnHost
	}
	task, err := s.Inline(c.Task)
	if err != nil {
		return nil, badRequest("task: %v", err)
	}
	return task, nil
}

var errOnHost = refuse(http.StatusForbidden, "this service's sandboxes have no isolation, so a request may not bring tasks or commands: use another kind, or start it with --allow-local")

func (s *server) check(o order, samples int) error {
	within := func(value *float64, most float64) bool { return value == nil || *value >= 0 && *value <= most }
	switch {
	case !s.HasModel():
		return badRequest("the job has no model, so it serves only /ws: start it with --model")
	case samples < 1 || samples > s.capacity():
		return badRequest("samples must be from 1 to %d, which is the concurrency and the queue", s.capacity())
	case !within(o.Sampling.Temperature, 100) || !within(o.Sampling.TopP, 1) || o.Sampling.MaxTokens < 0:
		return badRequest("in sampling, temperature and max_tokens must be 0 or more, and top_p from 0 to 1")
	}
	return nil
}

func (s *server) postGroup(w http.ResponseWriter, r *http.Request) error {
	var request groupRequest
	if err := readBody(w, r, &request); err != nil {
		return err
	}
	samples := *cmp.Or(request.Samples, &s.Job().Samples)
	task, err := s.taskOf(request.choice)
	if err = cmp.Or(err, s.check(request.order, samples)); err != nil {
		return err
	}
	g := &group{id: newGroupID(), shape: request.shape}
	if g.key = keyOf(r); g.key != "" { // the id then holds after a restart, so nothing is bought twice
		g.id = fmt.Sprintf("%.10x", sha256.Sum256([]byte(g.key+task.Hash+jsontext.String(request.order))))
	}
	rollout := part.Rollout{Task: task, Sampling: request.Sampling, PolicyVersion: request.PolicyVersion}
	if g, err = s.join(r.Context(), g, rollout, samples, request.Async); err != nil {
		return err
	}
	if w.Header().Set("Location", "/v1/groups/"+g.id); request.Async {
		return s.answerWith(w, http.StatusAccepted, g, request.shape)
	}
	if err := s.waitFor(r.Context(), g); err != nil {
		return err
	}
	status := map[string]int{done: http.StatusOK, failed: http.StatusBadGateway, cancelled: http.StatusConflict}[g.state]
	return s.answerWith(w, status, g, request.shape)
}

// join returns the group that g's key has started, unless that failed or was cancelled. Else it starts g.
func (s *server) join(ctx context.Context, g *group, rollout part.Rollout, samples int, async bool) (*group, error) {
	// One that is being cancelled must end first, or two would run under one id.
	s.await(ctx, func() bool { old := s.keys[g.key]; return old == nil || !old.cut || old.seq > 0 })
	defer s.mu.Unlock()
	switch old := s.keys[g.key]; {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case old != nil && old.id != g.id:
		return nil, refuse(http.StatusUnprocessableEntity, "this Idempotency-Key came before with another request: use a new one")
	case old != nil && old.state != cancelled && old.state != failed:
		g = old
	default:
		if err := s.admit(g, rollout, samples); err != nil {
			return nil, err
		}
	}
	if g.async = g.async || async; !async {
		g.waiters++
	}
	return g, nil
}

// waitFor cancels a group when the last who waits for it goes.
func (s *server) waitFor(ctx context.Context, g *group) error {
	select {
	case <-g.ended:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.waiters--; g.waiters == 0 && !g.async {
		g.cut = true
		g.cancel(errDropped)
	}
	return ctx.Err()
}

func (s *server) find(r *http.Request) (*group, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.groups[r.PathValue("id")]; g != nil {
		return g, nil
	}
	return nil, refuse(http.StatusNotFound, "there is no such group. After a restart, submit it again with its Idempotency-Key")
}

func (s *server) getGroup(w http.ResponseWriter, r *http.Request) error {
	g, err := s.find(r)
	wait, waitErr := number(r, "wait", 0, int64(maxWait/time.Second))
	if err = cmp.Or(err, waitErr); err != nil {
		return err
	}
	select {
	case <-g.ended:
	case <-time.After(time.Duration(wait) * time.Second):
	case <-r.Context().Done():
		return r.Context().Err()
	}
	return s.answerWith(w, http.StatusOK, g, g.shape)
}

// deleteGroup answers once the group's episodes have ended.
func (s *server) deleteGroup(w http.ResponseWriter, r *http.Request) error {
	g, err := s.find(r)
	if err != nil {
		return err
	}
	s.mu.Lock()
	g.cut = true
	s.mu.Unlock()
	g.cancel(errCancelled)
	select {
	case <-g.ended:
		return s.answerWith(w, http.StatusOK, g, g.shape)
	case <-r.Context().Done():
		return r.Context().Err()
	}
}

// getResults streams each asynchronous group as it ends, one to a line.
func (s *server) getResults(w http.ResponseWriter, r *http.Request) error {
	after, err := number(r, "after", 0, math.MaxInt64)
	if err != nil {
		return err
	}
	s.mu.Lock()
	last, after := s.seq, max(after, s.seq-int64(len(s.ended)))
	s.mu.Unlock()
	if after > last {
		return badRequest("after is %d, and the last result is %d: give the seq of a result, or 0", after, last)
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	for line := []byte(nil); send(w, line) == nil; {
		s.await(r.Context(), func() bool { return s.seq > after })
		if r.Context().Err() != nil || s.life.Err() != nil {
			s.mu.Unlock()
			break
		}
		g := s.ended[max(0, len(s.ended)-int(s.seq-after))]
		wanted := g.async
		s.mu.Unlock()
		if after, line = g.seq, nil; wanted {
			result, err := s.resultOf(g, g.shape)
			if err != nil {
				result.Error = &problem{err.Error()}
			}
			line = []byte(jsontext.String(result) + "\n")
		}
	}
	return nil
}

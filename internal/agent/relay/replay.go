package relay

import (
	"context"
	"slices"
	"sync"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env"
	"github.com/volley/volley/trajectory"
)

// Replay is [Agent.Run] with the replies in old for a model. It returns the first message
// that came out differently, whole, or nil if every request was as it had been.
func (a *Agent) Replay(ctx context.Context, sandbox *env.Sandbox, old, record *trajectory.Record) (*trajectory.Drift, error) {
	r := &recorded{old: old, keys: keysOf(old.Messages)}
	r.left = slices.DeleteFunc(slices.Clone(old.Steps), func(s trajectory.Step) bool { return s.Role != trajectory.StepAgent })
	if old.Command != nil {
		r.rejected = slices.Clone(old.Command.Rejected)
	}
	again := *a
	again.Model, again.MaxTurns, again.TokenLimit, again.CostLimit = r, 0, 0, 0 // the replies run out where those were met
	if old.StopReason != trajectory.StopTimeout {
		again.Timeout *= 2 // a slower machine must not lose what was in time
	}
	if err := again.Run(ctx, sandbox, record); err != nil {
		return nil, err
	}
	if len(r.left) > 0 && old.StopReason != trajectory.StopTimeout {
		r.differ(r.left[0].Apply(old.Messages), record.Messages)
		r.note("(another call)", trajectory.Message{Content: "(no more calls)"})
	}
	if r.drift != nil {
		if r.drift.Message = slices.Index(keysOf(record.Messages), r.drifted); r.drift.Message < 0 {
			r.drift.Message = len(record.Messages) - 1
		}
	}
	return r.drift, nil
}

// outOfReplies ends a replay whose command asks for more than it once got.
type outOfReplies struct{ stop trajectory.StopReason }

func (outOfReplies) Error() string { return "the record has no more replies" }

// recorded is a model that gives each of a record's replies once.
type recorded struct {
	old  *trajectory.Record
	keys []key // of its messages

	mu       sync.Mutex
	left     []trajectory.Step
	rejected []trajectory.Rejection
	given    int
	drift    *trajectory.Drift
	drifted  key // of the message in drift
}

// Generate gives the reply to the same request. Where there is none, it gives that to the request which starts most alike.
func (r *recorded) Generate(_ context.Context, request model.Request) (model.Reply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys := keysOf(request.Messages)
	at := slices.IndexFunc(r.left, func(s trajectory.Step) bool { return slices.Equal(r.seenBy(s), keys) })
	if at < 0 {
		if err := r.reject(len(keys)); err != nil {
			return model.Reply{}, err
		}
		if len(r.left) == 0 && r.old.StopReason.Status() == trajectory.StatusTruncated {
			return model.Reply{}, outOfReplies{r.old.StopReason}
		} else if len(r.left) == 0 {
			r.note("(no more calls)", request.Messages[len(keys)-1])
			return model.Reply{}, outOfReplies{trajectory.StopMaxTurns}
		}
		at = r.nearest(keys)
		r.differ(r.left[at].Apply(r.old.Messages), request.Messages)
		r.note("(a history of another length)", request.Messages[len(keys)-1])
	}
	step := r.left[at]
	r.left, r.given = slices.Delete(r.left, at, at+1), r.given+1
	return model.Reply{
		Message: r.old.Messages[step.Message], Model: step.Model, Finish: model.Finish(step.FinishReason),
		Usage: step.Usage, Seconds: step.Seconds, Fallback: step.Fallback, PolicyVersion: step.PolicyVersion, Replayed: true,
	}, nil
}

func (r *recorded) seenBy(step trajectory.Step) (keys []key) {
	for _, span := range step.Context {
		keys = append(keys, r.keys[span[0]:span[1]]...)
	}
	return keys
}

// reject fails as the provider did, on a history of that length at this point.
func (r *recorded) reject(messages int) error {
	at := slices.IndexFunc(r.rejected, func(old trajectory.Rejection) bool { return old.After <= r.given && old.Messages == messages })
	if at < 0 {
		return nil
	}
	class := model.ContextOverflow
	if r.rejected[at].Reason == trajectory.StopFiltered {
		class = model.ContentPolicy
	}
	r.rejected = slices.Delete(r.rejected, at, at+1)
	return &model.Error{Class: class, Message: "as it was recorded"}
}

func (r *recorded) nearest(keys []key) (best int) {
	most := 0
	for at, step := range r.left {
		if n := sameStart(r.seenBy(step), keys); n > most {
			best, most = at, n
		}
	}
	return best
}

func sameStart(a, b []key) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func (r *recorded) differ(was, now []trajectory.Message) {
	if n := sameStart(keysOf(was), keysOf(now)); n < min(len(was), len(now)) {
		r.note(was[n].Content, now[n])
	}
}

// note keeps the first difference.
func (r *recorded) note(was string, now trajectory.Message) {
	if r.drift == nil {
		r.drift, r.drifted = &trajectory.Drift{Was: was, Now: now.Content}, keyOf(now)
	}
}

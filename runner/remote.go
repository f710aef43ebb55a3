package runner

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

func (s *service) beginAway(ctx context.Context) error {
	brief, err := s.v.brief()
	if err != nil {
		return err
	}
	return s.remote.Begin(ctx, brief)
}

// rollAway is Roll on another machine. A pause cannot reach into such an episode, so it waits for all of it.
func (s *service) rollAway(ctx context.Context, e episode, attempts int) (*trajectory.Record, error) {
	v := s.v
	order := part.Order{ID: e.id, Variant: v.name, Task: e.task, Sample: e.sample, Attempts: attempts, Group: e.rollout.Group, Sampling: e.rollout.Sampling}
	var back part.Returned
	failure := s.valve.pass(ctx, func(version *int64) (err error) {
		if !v.maySpend() {
			return v.halted()
		}
		order.PolicyVersion = later(version, e.rollout.PolicyVersion)
		if order.Replies, err = v.journal.Lines(e.id); err == nil {
			back, err = s.remote.Run(ctx, order)
		}
		return err
	})
	var counted Progress
	counted.addUsage(v.journal.Paid(e.id))
	if err := v.journal.Restore(e.id, back.Replies); err != nil {
		return nil, unfinished(err)
	}
	paid := v.journal.Paid(e.id)
	if len(back.Records) == 0 {
		record := v.blank(e, attempts+1)
		record.StopReason, record.Status, record.Usage = trajectory.StopError, trajectory.StopError.Status(), paid
		record.Error = &trajectory.Failure{Source: sourceProvider, Message: cmp.Or(failure, errors.New("its worker left no record")).Error()}
		if ctx.Err() != nil {
			record.Error = &trajectory.Failure{Source: sourceCancelled, Message: context.Cause(ctx).Error()}
		}
		back.Records = append(back.Records, record)
	}
	var record *trajectory.Record
	for _, record = range back.Records {
		err := v.copyArtifacts(record, func(artifact trajectory.Artifact) (io.ReadCloser, error) { return back.Open(record, artifact) })
		if err == nil {
			err = s.commit(record)
		}
		if err != nil {
			return nil, unfinished(err)
		}
		if record.Error == nil { // a worker that was thought lost may have finished it too
			paid = record.Usage
			v.whenDurable(record.Outcome)()
			break
		}
	}
	v.tally.change(func(p *Progress) {
		p.addUsage(paid)
		p.Tokens, p.CostUSD = p.Tokens-counted.Tokens, p.CostUSD-counted.CostUSD
	})
	if record.Error != nil && ctx.Err() == nil {
		v.giveUp(record, false)
	}
	return record, nil
}

func later(a, b *int64) *int64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/trajectory"
)

// errHalted turns a call away from a run that may spend no more. Its episode stays
// unfinished, and is not in error. Calls that are under way are not cut off.
var errHalted = errors.New("the run has been halted")

// meter counts what each try at a model costs, and refuses one that the run may not pay for.
func (r *run) meter(next model.Model) model.Model {
	return model.Func(func(ctx context.Context, request model.Request) (model.Reply, error) {
		if !r.maySpend() {
			return model.Reply{}, errHalted
		}
		reply, err := next.Generate(ctx, request)
		if failure, ok := errors.AsType[*model.Error](err); ok {
			r.tally.change(func(p *Progress) { p.addUsage(failure.Wasted) })
		} else if err == nil {
			r.noteReply(reply.Usage)
		}
		return reply, err
	})
}

func (r *run) noteReply(usage trajectory.Usage) {
	var warn bool
	r.tally.change(func(p *Progress) {
		p.addUsage(usage)
		r.tally.replies++
		// Now and then a stream ends just before its usage. That is no sign that prices are missing.
		unpriced := usage.CostUSD == nil && (usage != trajectory.Usage{} || p.CostUSD == 0)
		warn = unpriced && !r.tally.unpriced && r.job.Model.Prices != model.Prices{}
		r.tally.unpriced = r.tally.unpriced || unpriced
	})
	if warn {
		r.log("warning: the cost is unknown, as prices lacks a kind of token that was used (cached_input? cache_write?), or the server counts none")
	}
}

func (r *run) maySpend() bool {
	t := &r.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.halted != nil:
	case r.job.MaxCost > 0 && t.now.CostUSD >= r.job.MaxCost:
		t.halted = fmt.Errorf("the run has cost $%.4f, and max_cost is %v: raise that to go on", t.now.CostUSD, r.job.MaxCost)
	case r.job.capsCost() && t.unpriced:
		t.halted = errors.New("the job has a limit on cost, and the cost of a reply is not known: set model.prices")
	}
	return t.halted == nil
}

func (j *Job) capsCost() bool { return j.MaxCost > 0 || j.Agent.CostLimit > 0 }

// haltOnFatal keeps any new episode or call from starting, from the moment that one call fails for good.
func (r *run) haltOnFatal(next model.Model) model.Model {
	return model.Func(func(ctx context.Context, request model.Request) (model.Reply, error) {
		reply, err := next.Generate(ctx, request)
		if model.ClassOf(err).Fatal() {
			r.tally.change(func(*Progress) { r.tally.halted = err })
		}
		return reply, err
	})
}

// halted returns why the run may spend no more, or nil.
func (r *run) halted() error {
	r.tally.mu.Lock()
	defer r.tally.mu.Unlock()
	return r.tally.halted
}

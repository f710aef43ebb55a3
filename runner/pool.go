package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// errorStreak is how many episodes in a row may end in error, beyond max_errors,
// before their variant stops. By then something is wrong with all of them.
const errorStreak = 20

// lane hands out one variant's episodes.
type lane struct {
	*variant
	ctx            context.Context // it ends this lane's episodes alone
	next           func() (episode, error, bool)
	flying, passed int
	empty          bool
}

// pool runs every episode that has not finished. A free place goes to the variant that
// holds the fewest, so they move side by side, and a slow one takes no more than its share.
func (r *run) pool(ctx context.Context) error {
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	var workers errgroup.Group
	var lanes []*lane
	for _, v := range r.variants {
		l := &lane{variant: v}
		l.ctx, v.cancel = context.WithCancel(ctx)
		defer v.cancel()
		var stop func()
		l.next, stop = iter.Pull2(v.source.episodes(l.ctx))
		defer stop()
		lanes = append(lanes, l)
	}
	var unread error
	landed, tickets := make(chan *lane, r.concurrency()), make(chan ticket, r.concurrency())
	for flying, hired := 0, 0; ; {
		l := neediest(lanes)
		if l == nil && flying == 0 {
			break
		}
		if l == nil || flying == cap(landed) {
			(<-landed).flying--
			flying--
			continue
		}
		e, err, more := l.next()
		if l.ctx.Err() == nil {
			unread = cmp.Or(unread, inVariant(l.name, err))
		}
		l.passed++
		if l.empty = !more || err != nil || !l.going(l.ctx); l.empty || r.past.isFinished(e.id) {
			continue
		}
		l.flying++
		tickets <- ticket{l, e}
		if flying++; hired < flying {
			hired++
			workers.Go(func() error { return work(tickets, landed, stopAll) })
		}
	}
	close(tickets)
	stopped := cmp.Or(workers.Wait(), unread)
	for _, v := range r.variants {
		stopped = cmp.Or(stopped, v.halted())
	}
	return stopped
}

// ticket is an episode that has been given a place.
type ticket struct {
	*lane
	episode
}

// work takes one episode after another, since a new goroutine for each would have to grow its stack again.
func work(tickets <-chan ticket, landed chan<- *lane, stopAll func()) (first error) {
	for t := range tickets {
		if err := t.finish(t.ctx, t.episode); err != nil {
			first = cmp.Or(first, err)
			stopAll()
		}
		landed <- t.lane
	}
	return first
}

// neediest returns the lane that the next episode should come from, or nil if none can give one now.
func neediest(lanes []*lane) (best *lane) {
	for _, l := range lanes {
		if !l.empty && l.flying < l.job.Concurrency && (best == nil || cmp.Or(l.flying-best.flying, l.passed-best.passed) < 0) {
			best = l
		}
	}
	return best
}

func (v *variant) going(ctx context.Context) bool { return ctx.Err() == nil && v.halted() == nil }

// finish attempts an episode until it has a score or no attempt is left. It returns
// an error only to stop the whole run.
func (v *variant) finish(ctx context.Context, e episode) error {
	earlier := v.past.attempts[digestOf(e.id)]
	if e.task == nil { // it is in error in the run that it comes from
		v.fail(false)
		e.old.Attempt = earlier + 1
		return v.writer.Append(e.old, nil)
	}
	if !v.going(ctx) {
		return nil
	}
	for record, err := range v.attempts(ctx, e, earlier) {
		if err == nil {
			return v.writer.Append(record, v.whenDurable(record.Outcome))
		}
		if ctx.Err() != nil || errors.Is(err, errHalted) { // it was stopped, which is not its own failure
			return nil // the pool learns why from ctx and halted
		}
		if err := v.writer.Append(record, nil); err != nil {
			return err
		}
		switch {
		case errors.Is(err, model.ErrJournal), errors.Is(err, syscall.ENOSPC):
			return err
		case model.ClassOf(err).Fatal():
			v.abandon(err)
		case record.Attempt-earlier >= v.job.Attempts:
			v.giveUp(record, earlier == 0)
		}
	}
	return nil
}

// abandon halts the variant, and also ends its episodes that are under way.
func (v *variant) abandon(cause error) {
	v.halt(cause)
	v.cancel()
}

// giveUp leaves an episode in error. Only a first failure counts towards a streak,
// or else the episodes that always fail would keep a resumed run from the rest.
func (v *variant) giveUp(record *trajectory.Record, first bool) {
	why := record.Error.Source + ": " + text.Line(record.Error.Message, 400)
	failed, streak := v.fail(first)
	if failed <= 5 {
		v.log("%v", inVariant(v.name, fmt.Errorf("%s failed: %s", text.Line(record.TaskID, 60), why)))
	}
	if streak >= errorStreak && failed > v.job.MaxErrors {
		v.abandon(fmt.Errorf("%d episodes in a row ended in error, the last with %s", streak, why))
	}
}

package model

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	longestBackoff = 30 * time.Second
	// firstContactTries is how often to try an address that has never answered as a
	// model server. That is a wrong address or a server that is off, not a bad moment.
	firstContactTries = 3
)

// Retry sends a request up to tries times while it fails in a transient way. It
// waits about backoff at first, twice as long each time after, and never less
// than the server asks.
func Retry(next Model, tries int, backoff time.Duration) Model {
	var answered atomic.Bool
	return Func(func(ctx context.Context, request Request) (Reply, error) {
		var wasted waste
		for wait := backoff; ; wait = min(2*wait, longestBackoff) {
			reply, err := next.Generate(ctx, request)
			failure := wasted.absorb(err)
			if err == nil || failure != nil && !failure.NoAPI {
				answered.Store(true)
			}
			if failure != nil && failure.NoAPI && !answered.Load() && wasted.tries >= min(tries, firstContactTries) {
				failure.Class = Down
			}
			if failure == nil || !failure.Class.Transient() || wasted.tries >= tries {
				return wasted.settle(reply, err)
			}
			if err := sleep(ctx, max(failure.RetryAfter, wait/2)+jitter(wait/2)); err != nil {
				return wasted.settle(Reply{}, err)
			}
		}
	})
}

func jitter(d time.Duration) time.Duration { return rand.N(max(d, 1)) }

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Linger lets a call that is under way go on for grace after its context ends,
// since its reply is already being paid for.
func Linger(next Model, grace time.Duration) Model {
	return Func(func(ctx context.Context, request Request) (Reply, error) {
		if err := ctx.Err(); err != nil {
			return Reply{}, err
		}
		longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { _ = sleep(longer, grace); cancel() })()
		reply, err := next.Generate(longer, request)
		if err != nil {
			return Reply{}, cmp.Or(longer.Err(), err)
		}
		return reply, nil
	})
}

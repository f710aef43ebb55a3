package model

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Pace configures a Pacer.
type Pace struct {
	// The rates are optional. Tokens are reserved by the size of a request, and settled by its usage.
	RequestsPerMinute, TokensPerMinute float64
	// Backoff is the first wait between two tries at an endpoint that is down.
	Backoff time.Duration
	// Patience is how long an outage, or a pause that the server asks for, may hold calls up.
	Patience time.Duration
	// Bypass turns calls away with Down during an outage, for a fallback to take.
	// The endpoint is still tried now and then, without end.
	Bypass bool
	Log    func(string)
}

// A Pacer makes all who call one endpoint behave as one polite client. It shares the
// pauses that the server asks for, keeps to rates, and lets fewer calls through at
// once while the server refuses them. In an outage it holds calls back, and lets one
// through now and then, so that the outage costs no caller its tries.
type Pacer struct {
	pace Pace

	mu      sync.Mutex
	window  window
	health  health
	paused  time.Time       // until
	booked  time.Time       // the rates allow the next call then
	waiting []chan struct{} // for room in the window or for the outage to end, oldest first
}

// NewPacer returns a Pacer for one endpoint.
func NewPacer(pace Pace) *Pacer { return &Pacer{pace: pace} }

// Wrap returns next under the pacer.
func (p *Pacer) Wrap(next Model) Model {
	return Func(func(ctx context.Context, request Request) (Reply, error) {
		var wasted waste
		for {
			t, err := p.admit(ctx, request)
			if err != nil {
				return wasted.settle(Reply{}, err)
			}
			reply, held, err := p.call(ctx, next, request, t)
			if failure := wasted.absorb(err); failure == nil || !held {
				return wasted.settle(reply, err)
			}
		}
	})
}

// ticket is a call that has been let through.
type ticket struct {
	epoch    int
	probe    bool
	reserved int64 // tokens
}

// call also reports whether the call failed in an outage, and should wait to go again.
func (p *Pacer) call(ctx context.Context, next Model, request Request, t ticket) (reply Reply, held bool, err error) {
	err = context.Canceled // in case of a panic, which must not keep its place in the window
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		held = p.finish(t, request.Session, reply, err)
		p.wake()
	}()
	reply, err = next.Generate(ctx, request)
	return reply, false, err
}

func (p *Pacer) admit(ctx context.Context, request Request) (ticket, error) {
	t := ticket{reserved: estimateTokens(request)}
	for first := true; ; first = false {
		p.mu.Lock()
		wait, turn, err := p.try(&t, first)
		p.mu.Unlock()
		switch {
		case err != nil || wait == 0 && turn == nil:
			return t, err
		case turn == nil:
			err = sleep(ctx, wait)
		default:
			select {
			case <-turn:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.wakeAll() // its turn may have come just now, and must not be lost
			return t, err
		}
	}
}

// try lets a call through, or says how long to sleep, or gives it a turn to wait for.
func (p *Pacer) try(t *ticket, first bool) (wait time.Duration, turn chan struct{}, err error) {
	now := time.Now()
	pause := p.paused.Sub(now)
	if why := p.health.giveUp(now, pause, p.pace); why != "" {
		p.wakeAll()
		return 0, nil, &Error{Class: Down, Message: why}
	}
	if pause > 0 {
		p.wake() // others who were queued wait out the pause side by side
		return pause + jitter(min(pause/4, 5*time.Second)), nil, nil
	}
	if p.health.probing || !p.health.down && (p.window.full() || first && len(p.waiting) > 0) {
		turn = make(chan struct{})
		p.waiting = append(p.waiting, turn)
		return 0, turn, nil
	}
	if wait := p.booked.Sub(now); wait > 0 {
		p.wake()
		return wait + jitter(wait/8), nil, nil
	}
	// A little of the past may be used, or else the lateness of timers would lower the rate.
	p.booked = later(p.booked, now.Add(-50*time.Millisecond)).Add(max(perMinute(1, p.pace.RequestsPerMinute), perMinute(t.reserved, p.pace.TokensPerMinute)))
	t.epoch, t.probe, p.health.probing = p.window.enter(), p.health.down, p.health.down
	p.wake()
	return 0, nil, nil
}

// wake gives the oldest waiter its turn, if there is room. Each that goes on wakes the next.
func (p *Pacer) wake() {
	if len(p.waiting) > 0 && !p.health.probing && (p.health.down || !p.window.full()) {
		close(p.waiting[0])
		p.waiting = p.waiting[1:]
	}
}

func (p *Pacer) wakeAll() {
	for _, turn := range p.waiting {
		close(turn)
	}
	p.waiting = nil
}

func (p *Pacer) finish(t ticket, session string, reply Reply, err error) (held bool) {
	now := time.Now()
	p.window.leave()
	p.health.probing = p.health.probing && !t.probe
	failure, _ := errors.AsType[*Error](err)
	switch {
	case err == nil:
		p.window.served(now)
		if used := reply.Usage.InputTokens + reply.Usage.OutputTokens; used > t.reserved {
			p.booked = p.booked.Add(perMinute(used-t.reserved, p.pace.TokensPerMinute))
		}
		if p.health.down {
			p.paused = now
		}
		if p.health.recover() {
			p.pace.Log("it answers again")
		}
		return false
	case failure == nil || !failure.Class.Transient():
		return false
	}
	if failure.Class == RateLimit {
		p.window.refused(now, t.epoch, failure.RetryAfter)
	}
	if failure.RetryAfter >= 5*time.Second && failure.RetryAfter <= p.pace.Patience && !p.paused.After(now) {
		p.pace.Log(fmt.Sprintf("paused for %v, as it asks: %v", failure.RetryAfter.Round(time.Second), failure))
	}
	p.paused = later(p.paused, now.Add(p.health.fail(now, failure, session, t.probe, p.pace)))
	if failure.RetryAfter > 0 {
		// The pause does the waiting, for all callers alike.
		p.paused, failure.RetryAfter = later(p.paused, now.Add(failure.RetryAfter)), 0
	}
	return p.health.down
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func perMinute(n int64, rate float64) time.Duration {
	if rate <= 0 {
		return 0
	}
	return time.Duration(float64(n) / rate * float64(time.Minute))
}

func estimateTokens(request Request) int64 {
	size := 0
	for _, m := range request.Messages {
		size += m.Size()
	}
	for _, tool := range request.Tools {
		size += tool.Size()
	}
	return int64(size / 4)
}

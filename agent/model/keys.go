package model

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

// KeyPool spreads conversations over one model under several keys. A conversation
// keeps its key while that works, since caches and encrypted reasoning belong to an
// account. A key that is rate limited rests for as long as the server asks, or for
// cooldown. One that is refused or spent is dropped, which log hears of. The pool
// fails only when no key is left to try.
func KeyPool(models []Model, cooldown time.Duration, log func(string)) Model {
	if len(models) == 1 {
		return models[0]
	}
	p := &keyPool{cooldown: cooldown, log: log}
	for i, m := range models {
		p.keys = append(p.keys, &pooledKey{Model: m, pool: p, number: i + 1})
	}
	return p
}

type keyPool struct {
	cooldown time.Duration
	log      func(string)

	mu   sync.Mutex
	keys []*pooledKey
	next int
}

type pooledKey struct {
	Model
	pool   *keyPool
	number int
	rests  time.Time // until
	last   Error     // why it rests, or why it was dropped
}

func (k *pooledKey) dropped() bool { return k.last.Class.Fatal() }

func (p *keyPool) Generate(ctx context.Context, request Request) (Reply, error) {
	memo := cmp.Or(request.Memo, &Memo{})
	var wasted waste
	for {
		key, none := p.pick(memo.key, wasted.tries >= len(p.keys))
		if key == nil {
			return wasted.settle(Reply{}, none)
		}
		memo.key = key
		reply, err := key.Generate(ctx, request)
		if failure := wasted.absorb(err); failure == nil || !p.bench(key, failure) {
			return wasted.settle(reply, err)
		}
	}
}

// pick returns a key that can be used now, or else why there is none.
func (p *keyPool) pick(preferred *pooledKey, allTried bool) (*pooledKey, *Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	ready := func(k *pooledKey) bool { return !allTried && !k.dropped() && !k.rests.After(now) }
	if preferred != nil && preferred.pool == p && ready(preferred) {
		return preferred, nil
	}
	soonest := p.keys[0]
	for range p.keys {
		key := p.keys[p.next%len(p.keys)]
		if p.next++; ready(key) {
			return key, nil
		}
		if soonest.dropped() || !key.dropped() && key.rests.Before(soonest.rests) {
			soonest = key
		}
	}
	return nil, &Error{Class: soonest.last.Class, Status: soonest.last.Status, Message: soonest.last.Message, RetryAfter: max(soonest.rests.Sub(now), 0)}
}

// bench reports whether the failure was the key's own, and if so takes the key out of use.
func (p *keyPool) bench(key *pooledKey, failure *Error) bool {
	if failure.Class != RateLimit && failure.Class != Auth && failure.Class != Billing {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if key.dropped() {
		return true
	}
	if key.last = *failure; key.dropped() {
		p.log(fmt.Sprintf("key %d of %d is dropped: %v", key.number, len(p.keys), failure))
	} else {
		key.rests = time.Now().Add(cmp.Or(failure.RetryAfter, p.cooldown))
	}
	return true
}

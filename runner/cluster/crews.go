package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/volley/volley/runner"
	"github.com/volley/volley/runner/internal/part"
)

// crew is one run's models and sandboxes, which its batches on this worker share.
type crew struct {
	opening   sync.Mutex
	part.Crew // nil until some batch has opened it
	dir       string

	// Under the worker's lock:
	users int
	idle  time.Time
}

// hire returns the run's crew. The caller must give it back, even after an error.
func (l *labourer) hire(ctx context.Context, s submission) (_ part.Crew, giveBack func(), err error) {
	l.mu.Lock()
	c := cmp.Or(l.crews[s.Work], &crew{dir: filepath.Join(l.dir, rand.Text())})
	l.crews[s.Work], c.users = c, c.users+1
	l.mu.Unlock()
	giveBack = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		c.users, c.idle = c.users-1, time.Now()
	}
	c.opening.Lock()
	defer c.opening.Unlock()
	if c.Crew != nil {
		return c.Crew, giveBack, nil
	}
	brief, err := l.store.brief(ctx, s.ID)
	if err != nil {
		return nil, giveBack, err
	}
	l.log("working on %s", s.Work)
	opened, err := runner.Parts(runner.Options{Out: c.dir, Log: l.Log}).Crew(ctx, brief, l.trust())
	if err != nil {
		return nil, giveBack, cmp.Or[error](ctx.Err(), refusal{err})
	}
	c.Crew = opened
	return opened, giveBack, nil
}

// refusal is why this worker will not or cannot run a job, which another try would not change.
type refusal struct{ error }

func (l *labourer) closeCrews(idleFor time.Duration) {
	var idle []*crew
	l.mu.Lock()
	for work, c := range l.crews {
		if c.users == 0 && time.Since(c.idle) >= idleFor {
			idle = append(idle, c)
			delete(l.crews, work)
		}
	}
	l.mu.Unlock()
	for _, c := range idle {
		if c.Crew != nil {
			c.Close()
		}
		_ = os.RemoveAll(c.dir)
	}
}

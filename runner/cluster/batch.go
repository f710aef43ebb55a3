package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/internal/redact"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

var errDraining = errors.New("its worker was stopped")

// runBatch is the activity. It may be tried again, on any worker, and then does only what is left.
func (l *labourer) runBatch(ctx context.Context, s submission, n int) (tally, error) {
	l.batches.Add(1)
	defer l.batches.Done()
	defer heartbeat(ctx)()
	t, err := l.tryBatch(ctx, s, n, l.slots.ownTurn())
	if err == nil || errors.Is(err, context.Canceled) {
		return t, err
	}
	words := l.inShort(err)
	if l.log("batch %d of %s: %s", n, s.Work, words); errors.As(err, new(refusal)) || errors.Is(err, errUntrusted) || errors.Is(err, fs.ErrNotExist) {
		return t, temporal.NewNonRetryableApplicationError(words, "refused", nil)
	}
	return t, temporal.NewApplicationError(words, "failed")
}

// inShort returns what Temporal's history may hold of an error.
func (l *labourer) inShort(err error) string {
	words, _ := redact.New().Text(err.Error())
	return fmt.Sprintf("worker %s: %s", l.name, text.Ends(words, 800))
}

func heartbeat(ctx context.Context) (stop func()) {
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				activity.RecordHeartbeat(ctx)
			case <-beating.Done():
				return
			}
		}
	}()
	return stop
}

// batch is one try at some episodes.
type batch struct {
	*labourer
	submission
	crew   part.Crew
	ledger *ledger

	once sync.Once
	halt *part.Halt
}

func (l *labourer) tryBatch(ctx context.Context, s submission, n int, passTurn func()) (t tally, err error) {
	if s.Protocol != protocol {
		return t, refusal{otherProtocol(s.Protocol)}
	}
	b := &batch{labourer: l, submission: s}
	var giveBack func()
	b.crew, giveBack, err = l.hire(ctx, s)
	defer giveBack()
	if err != nil {
		return t, err
	}
	orders, err := read[part.Order](ctx, l.store, ordersKey(s.ID, n))
	if err == nil {
		b.ledger, err = openLedger(ctx, l.store, workFolder(s, n))
	}
	if err != nil {
		return t, err
	}
	var sender sync.WaitGroup
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	sender.Go(func() { b.ledger.keepSending(sending) })
	err = b.runAll(ctx, orders, passTurn)
	stopSending()
	sender.Wait()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	return b.count(orders), cmp.Or(b.ledger.close(closing), ctx.Err(), err)
}

func (b *batch) runAll(ctx context.Context, orders []part.Order, passTurn func()) (err error) {
	episodes, ctx := errgroup.WithContext(ctx)
	starting, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-b.draining:
			stop()
		case <-starting.Done():
		}
	}()
	for _, order := range orders {
		if b.ledger.account(order.ID).finished != nil {
			continue
		}
		if b.slots.places.Acquire(starting, 1) != nil {
			err = errDraining
			break
		}
		episodes.Go(func() error {
			defer b.slots.places.Release(1)
			return b.runOne(ctx, order)
		})
	}
	passTurn()
	return cmp.Or(episodes.Wait(), err)
}

func (b *batch) runOne(ctx context.Context, order part.Order) error {
	if order.Task == nil {
		return errUntrusted
	}
	if err := b.depot.receive(ctx, order.Task); err != nil {
		return err
	}
	had := b.ledger.account(order.ID)
	order.Attempts, order.Replies = max(order.Attempts, had.attempts), slices.Concat(order.Replies, had.replies)
	halt, err := b.crew.Run(ctx, order, func(line json.RawMessage) {
		_ = b.ledger.add(entry{Episode: order.ID, Reply: line}) // it is JSON
	}, func(record *trajectory.Record) error {
		if err := b.sendArtifacts(context.WithoutCancel(ctx), record); err != nil {
			return err
		}
		return b.ledger.add(entry{Episode: order.ID, Record: record})
	})
	if halt != nil {
		b.once.Do(func() { b.halt = halt })
	}
	return err
}

// artifactKey differs between two runs of one episode, so a record has its own files.
func artifactKey(work string, record *trajectory.Record, artifact trajectory.Artifact) string {
	return fmt.Sprintf("%s/artifacts/%.16x", work, sha256.Sum256(fmt.Append(nil, record.ID, record.StartedAt.UnixMilli(), artifact.Path)))
}

func (b *batch) sendArtifacts(ctx context.Context, record *trajectory.Record) error {
	for _, artifact := range record.Artifacts {
		if artifact.File == "" {
			continue
		}
		file, err := b.crew.OpenArtifact(artifact)
		if err == nil {
			err = cmp.Or(b.store.copyFrom(ctx, artifactKey(b.Work, record, artifact), file), file.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// count leaves out what was paid before the submission.
func (b *batch) count(orders []part.Order) (t tally) {
	for _, order := range orders {
		a := b.ledger.account(order.ID)
		if t.CostUSD += a.cost(); a.finished != nil {
			t.Finished, t.CostUSD = t.Finished+1, t.CostUSD-account{replies: order.Replies}.cost()
		} else if a.failed {
			if t.Errors++; order.Attempts == 0 { // or those that always fail would keep a resumed run from the rest
				t.Streak++
			}
		}
	}
	if t.Finished > 0 {
		t.Streak = 0
	}
	if b.halt != nil {
		t.Halt, t.BadJob = b.inShort(b.halt.Cause), b.halt.BadJob
	}
	return t
}

// notify is the activity that ends a run whose job has a webhook.
func (l *labourer) notify(ctx context.Context, s submission, halt string) (err error) {
	l.slots.ownTurn()()
	defer func() {
		if err != nil {
			l.log("warning: %s was not announced: %v", s.Work, err)
			err = temporal.NewApplicationError("the run was not announced: see the log of worker "+l.name, "failed")
		}
	}()
	dir, err := os.MkdirTemp(l.dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	g, err := l.gather(ctx, s, runner.Options{Out: dir})
	if err != nil {
		return err
	}
	defer g.Close()
	summary, err := g.all(ctx)
	if err != nil {
		return err
	}
	var stopped error
	if halt != "" {
		stopped = errors.New(halt)
	}
	return g.Notify(ctx, l.trust(), summary, stopped)
}

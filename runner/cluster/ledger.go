package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/trajectory"
)

// flushEvery bounds how long a reply is only on its worker.
const flushEvery = 250 * time.Millisecond

// entry is a line of a batch's work: a record, or a line of an episode's journal.
type entry struct {
	Episode string             `json:"episode"`
	Reply   json.RawMessage    `json:"reply,omitempty"`
	Record  *trajectory.Record `json:"record,omitempty"`
}

// account is what a batch has of one episode. Its records are kept packed.
type account struct {
	replies  []json.RawMessage // until it has finished
	records  []byte
	attempts int
	failed   bool
	finished *trajectory.Usage
}

// ledger is the work of one batch. What is added to it goes to the store within moments.
type ledger struct {
	*store
	folder string

	mu       sync.Mutex
	accounts map[string]*account
	unsent   []byte
	parts    []string // whose content the ledger has
}

func workFolder(s submission, batch int) string { return fmt.Sprintf("%s/work/%d", s.Work, batch) }

// openLedger reads what earlier tries of a batch have left.
func openLedger(ctx context.Context, s *store, folder string) (*ledger, error) {
	l := &ledger{store: s, folder: folder, accounts: map[string]*account{}}
	keys, err := s.list(ctx, folder)
	for _, key := range keys {
		entries, err := read[entry](ctx, s, key)
		if errors.Is(err, fs.ErrNotExist) { // its worker has just put it in a whole
			return openLedger(ctx, s, folder)
		} else if err != nil && !errors.Is(err, errDamaged) { // what a damaged one held is done again
			return nil, err
		}
		for _, e := range entries {
			if err := l.add(e); err != nil {
				return nil, err
			}
		}
		if strings.HasSuffix(key, "-part.zst") {
			l.parts = append(l.parts, key)
		}
	}
	l.unsent = nil
	return l, err
}

func (l *ledger) account(episode string) account {
	l.mu.Lock()
	defer l.mu.Unlock()
	return *cmp.Or(l.accounts[episode], &account{})
}

// add leaves out what it has already, and all that comes after an episode's end.
func (l *ledger) add(e entry) error {
	if e.Record != nil {
		e.Record = e.Record.Stored()
	}
	frame, err := pack(e)
	l.mu.Lock()
	defer l.mu.Unlock()
	a := cmp.Or(l.accounts[e.Episode], &account{})
	switch l.accounts[e.Episode] = a; {
	case err != nil || a.finished != nil:
		return err
	case e.Record == nil && slices.ContainsFunc(a.replies, func(line json.RawMessage) bool { return bytes.Equal(line, e.Reply) }):
		return nil
	case e.Record == nil:
		a.replies = append(a.replies, e.Reply)
	case e.Record.Error == nil:
		a.records, a.replies, a.finished = append(a.records, frame...), nil, new(e.Record.Usage)
	case e.Record.Attempt > a.attempts:
		a.records, a.attempts, a.failed = append(a.records, frame...), e.Record.Attempt, true
	}
	l.unsent = append(l.unsent, frame...)
	return nil
}

func (l *ledger) newKey(kind string) string {
	return fmt.Sprintf("%s/%020d-%.8s-%s.zst", l.folder, time.Now().UnixNano(), rand.Text(), kind)
}

// keepSending returns when ctx ends. What cannot be sent now is sent with the next part, or with the whole.
func (l *ledger) keepSending(ctx context.Context) {
	for tick := time.Tick(flushEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		l.mu.Lock()
		frames := l.unsent
		l.mu.Unlock()
		if key := l.newKey("part"); len(frames) > 0 && l.put(ctx, key, frames) == nil {
			l.mu.Lock()
			l.unsent, l.parts = l.unsent[len(frames):], append(l.parts, key)
			l.mu.Unlock()
		}
	}
}

// close stores the whole, and only then removes the parts.
func (l *ledger) close(ctx context.Context) error {
	var frames []byte
	for episode, a := range l.accounts {
		for _, line := range a.replies {
			frame, _ := pack(entry{Episode: episode, Reply: line}) // it has been packed before
			frames = append(frames, frame...)
		}
		frames = append(frames, a.records...)
	}
	if len(frames) == 0 {
		return nil
	}
	// It has been paid for, so it outwaits a store that is restarting.
	for key, pause := l.newKey("whole"), time.Second; ; pause = min(2*pause, 30*time.Second) {
		err := l.put(ctx, key, frames)
		if err == nil {
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
	for _, key := range l.parts {
		_ = l.Delete(ctx, key) // if it stays, it only takes room
	}
	return nil
}

// cost returns what an episode has cost so far.
func (a account) cost() (usd float64) {
	if a.finished != nil {
		return *cmp.Or(a.finished.CostUSD, new(0.0))
	}
	for _, line := range a.replies {
		usd += gjson.GetBytes(line, "usage.cost_usd").Num
	}
	return usd
}

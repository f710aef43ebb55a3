package runner

import (
	"sync"

	"github.com/volley/volley/trajectory"
)

// Progress is how far a run has come, with what earlier runs of the folder did.
type Progress struct {
	Planned  int
	Finished int // safely on disk
	Resumed  int // finished before this run began
	Errors   int // episodes that this run has given up on
	Scored   int
	Mean     float64 // of the rewards so far
	Tokens   int64   // in and out, of unfinished episodes too
	CostUSD  float64 // as far as it is known
}

// tally keeps a run's Progress, and reports each change.
type tally struct {
	report func(Progress) // nil until the run starts

	mu       sync.Mutex
	now      Progress
	streak   int
	replies  int  // that this run has bought
	unpriced bool // one of them had no cost
	halted   error
}

func (t *tally) change(apply func(p *Progress)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if apply(&t.now); t.report != nil {
		t.report(t.now)
	}
}

func (p *Progress) addFinished(outcome *trajectory.Outcome) {
	if p.Finished++; outcome.Reward != nil {
		p.Scored++
		p.Mean += (*outcome.Reward - p.Mean) / float64(p.Scored)
	}
}

func (p *Progress) addUsage(usage trajectory.Usage) {
	if p.Tokens += usage.InputTokens + usage.OutputTokens; usage.CostUSD != nil {
		p.CostUSD += *usage.CostUSD
	}
}

// whenDurable returns what to do once an episode's record is safely on disk.
func (t *tally) whenDurable(outcome trajectory.Outcome, journal *trajectory.Journal) func() {
	return func() {
		journal.Release(outcome.ID)
		t.change(func(p *Progress) {
			p.addFinished(&outcome)
			t.streak = 0
		})
	}
}

func (t *tally) fail(countsInStreak bool) (failed, streak int) {
	t.change(func(p *Progress) {
		if p.Errors++; countsInStreak {
			t.streak++
		}
		failed, streak = p.Errors, t.streak
	})
	return failed, streak
}

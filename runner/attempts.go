package runner

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/trajectory"
)

// attemptPause is the wait before a second attempt. It grows with each.
const attemptPause = 250 * time.Millisecond

// attempts yields each attempt at an episode with its failure, and at least one. It ends once the episode has a score,
// no attempt is left, or another would be of no use. Their numbers follow earlier.
func (v *variant) attempts(ctx context.Context, e episode, earlier int) iter.Seq2[*trajectory.Record, error] {
	return func(yield func(*trajectory.Record, error) bool) {
		for n := 1; n == 1 || v.going(ctx); n++ {
			record, failure := v.attempt(ctx, e, earlier+n)
			hopeless := model.ClassOf(failure).Fatal() || errors.Is(failure, model.ErrJournal) || !v.going(ctx)
			if !yield(record, failure) || failure == nil || hopeless || n >= v.job.Attempts {
				return
			}
			select {
			case <-time.After(time.Duration(n) * attemptPause):
			case <-ctx.Done():
			}
		}
	}
}

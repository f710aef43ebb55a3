package ordered

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// upTo yields numbers, and then end if that is not nil.
func upTo(n int, end error) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
		if end != nil {
			yield(0, end)
		}
	}
}

func TestTheOrderIsTheInputs(t *testing.T) {
	var got []int
	last := make(chan struct{})
	testenv.Must(t, Map(t.Context(), upTo(4, nil), 4, func(_ context.Context, i int) (int, error) {
		if i == 3 {
			close(last)
		}
		<-last
		return 2 * i, nil
	}, func(i int) error { got = append(got, i); return nil }))
	if !slices.Equal(got, []int{0, 2, 4, 6}) {
		t.Error(got)
	}
}

func TestAnyErrorEndsAllWork(t *testing.T) {
	failure := errors.New("failed")
	for _, where := range []string{"input", "work", "sink"} {
		var running atomic.Int32
		inputs := upTo(1000, nil)
		if where == "input" {
			inputs = upTo(3, failure)
		}
		err := Map(t.Context(), inputs, 4, func(ctx context.Context, i int) (int, error) {
			running.Add(1)
			defer running.Add(-1)
			if i > 0 {
				<-ctx.Done()
			} else if where == "work" {
				return 0, failure
			}
			return i, nil
		}, func(int) error {
			if where == "sink" {
				return failure
			}
			return nil
		})
		if !errors.Is(err, failure) || running.Load() != 0 {
			t.Errorf("%s: %v, with %d still running", where, err, running.Load())
		}
	}
}

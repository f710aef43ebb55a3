package model

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func openJournal(t *testing.T) *trajectory.Journal {
	t.Helper()
	writer, err := trajectory.Create(t.TempDir())
	testenv.Must(t, err)
	journal, err := writer.OpenJournal(func(string) bool { return false })
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, errors.Join(journal.Close(), writer.Close())) })
	return journal
}

func TestFailedTriesCountThoughTheCallIsInterrupted(t *testing.T) {
	journal := openJournal(t)
	ctx, interrupt := context.WithCancel(t.Context())
	cut := Func(func(context.Context, Request) (Reply, error) {
		interrupt()
		return Reply{}, &Error{Class: Server, Wasted: trajectory.Usage{OutputTokens: 7}}
	})
	m := Journaled(Fallback([]Model{Retry(cut, 3, time.Hour), cut}, func(string) {}), journal, "e", "agent")
	if _, err := m.Generate(ctx, Request{}); !errors.Is(err, context.Canceled) || ClassOf(err) != "" || journal.Paid("e").OutputTokens != 7 {
		t.Errorf("got %v, with %+v paid", err, journal.Paid("e"))
	}
}

// A reply that is bought again may have the same text in other ids. The next must not be pieced together from those.
func TestJournaledTokensFollowOnlyTheirOwnHistory(t *testing.T) {
	journal := openJournal(t)
	attempt := func(first string, spelling int32) (second Reply) {
		m := Journaled(Func(func(_ context.Context, r Request) (Reply, error) {
			if r.Messages[0].Content == first {
				return Reply{Tokens: &trajectory.Tokens{PromptIDs: []int32{1}, SampledIDs: []int32{spelling}, Logprobs: []float64{-1}}}, nil
			}
			return Reply{Tokens: &trajectory.Tokens{PromptIDs: []int32{1, 2, 3}, SampledIDs: []int32{4}, Logprobs: []float64{-1}}}, nil
		}), journal, "e", "agent")
		for _, content := range []string{first, "next"} {
			var err error
			second, err = m.Generate(t.Context(), Request{Messages: []trajectory.Message{{Content: content}}})
			testenv.Must(t, err)
		}
		if !slices.Equal(second.Tokens.PromptIDs, []int32{1, 2, 3}) {
			t.Errorf("%+v", second.Tokens)
		}
		return second
	}
	if attempt("a", 2).Replayed || !attempt("a", 2).Replayed || attempt("b", 9).Replayed {
		t.Error("only the second attempt should come from the journal")
	}
}

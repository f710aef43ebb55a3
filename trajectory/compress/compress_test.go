package compress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/volley/volley/trajectory"
)

type byBytes struct{}

func (byBytes) Count(m trajectory.Message) int { return 2 + len(m.Content)/4 + 5*len(m.ToolCalls) }

func count(messages []trajectory.Message) (n int) {
	for _, m := range messages {
		n += byBytes{}.Count(m)
	}
	return n
}

// rambler writes summaries of any length, whatever it is asked for.
type rambler struct {
	length int
	err    error
	given  []trajectory.Message
}

func (r *rambler) Summarise(_ context.Context, _, turns []trajectory.Message, _ int) (string, error) {
	r.given = turns
	return strings.Repeat("é", r.length), r.err
}

func conversation(random *rand.Rand, turns int) []trajectory.Message {
	var messages []trajectory.Message
	add := func(m trajectory.Message) {
		m.Content = fmt.Sprint(len(messages), strings.Repeat("x", random.IntN(600)))
		messages = append(messages, m)
	}
	add(trajectory.Message{Role: "system"})
	add(trajectory.Message{Role: "user"})
	for turn := range turns {
		var calls []trajectory.ToolCall
		for i := range random.IntN(4) {
			calls = append(calls, trajectory.NewToolCall(fmt.Sprint(turn, ".", i), "f", "{}"))
		}
		add(trajectory.Message{Role: "assistant", ToolCalls: calls})
		for _, i := range random.Perm(len(calls)) {
			add(trajectory.Message{Role: "tool", ToolCallID: calls[i].ID})
		}
		if len(calls) == 0 {
			add(trajectory.Message{Role: "user"})
		}
	}
	return messages
}

func with(messages []trajectory.Message, keep func(trajectory.Message) bool) []trajectory.Message {
	return slices.DeleteFunc(slices.Clone(messages), func(m trajectory.Message) bool { return !keep(m) })
}

func TestFitKeepsItsPromises(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		messages, summariser := conversation(random, 1+random.IntN(14)), &rambler{length: 1 + random.IntN(900)}
		budget := random.IntN(count(messages) * 5 / 4)
		got, changed, err := (&Compressor{Counter: byBytes{}, Summariser: summariser}).Fit(t.Context(), messages, budget)
		outcomes[fmt.Sprint(changed, err != nil)]++

		replies := with(messages, func(m trajectory.Message) bool { return m.Role == "assistant" })
		first, last := replies[0], replies[len(replies)-1]
		protected := with(messages, func(m trajectory.Message) bool {
			answers := func(call trajectory.ToolCall) bool { return call.ID == m.ToolCallID }
			return m.Role == "system" || m.Role == "user" || m.Content == first.Content || m.Content == last.Content ||
				slices.ContainsFunc(slices.Concat(first.ToolCalls, last.ToolCalls), answers)
		})
		switch {
		case count(messages) <= budget:
			if changed || !cmp.Equal(got, messages) {
				t.Fatalf("seed %d: a row that fits was changed", seed)
			}
		case err != nil:
			if !errors.Is(err, ErrTooLong) || count(protected)+count([]trajectory.Message{summaryMessage("")})+leastSummary <= budget {
				t.Fatalf("seed %d: set aside with room to spare: %v", seed, err)
			}
		default:
			kept := with(got, func(m trajectory.Message) bool { return m.Origin != trajectory.OriginSummary })
			among := func(list []trajectory.Message) func(trajectory.Message) bool {
				return func(m trajectory.Message) bool {
					return slices.ContainsFunc(list, func(o trajectory.Message) bool { return o.Content == m.Content })
				}
			}
			if count(got) > budget || len(kept) != len(got)-1 || !cmp.Equal(with(messages, among(kept)), kept) ||
				len(with(kept, among(protected))) != len(protected) || len(kept)+len(summariser.given) != len(messages) || !paired(got) {
				t.Fatalf("seed %d: %d tokens of %d, from %d messages to %d", seed, count(got), budget, len(messages), len(got))
			}
		}
	}
	if len(outcomes) != 3 {
		t.Errorf("not every outcome was met: %v", outcomes)
	}
}

// paired reports whether each call's result follows it directly.
func paired(messages []trajectory.Message) bool {
	open := map[string]bool{}
	for _, m := range messages {
		if (m.Role == "tool") != (len(open) > 0) || m.Role == "tool" && !open[m.ToolCallID] {
			return false
		}
		delete(open, m.ToolCallID)
		for _, call := range m.ToolCalls {
			open[call.ID] = true
		}
	}
	return len(open) == 0
}

func TestNoSummaryMeansNoRow(t *testing.T) {
	messages := conversation(rand.New(rand.NewPCG(1, 0)), 20)
	for _, summariser := range []*rambler{{length: 9, err: errors.New("down")}, {length: 0}} {
		got, _, err := (&Compressor{Counter: byBytes{}, Summariser: summariser}).Fit(t.Context(), messages, count(messages)-1)
		if got != nil || err == nil || errors.Is(err, ErrTooLong) {
			t.Errorf("got %d messages, %v", len(got), err)
		}
	}
}

// Package compress makes a conversation fit a budget of tokens, by putting a
// summary in place of whole turns from its middle.
package compress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// ErrTooLong means that what must be kept leaves no room for a summary.
var ErrTooLong = errors.New("cannot be made to fit")

const (
	summaryHeading = "[Summary of earlier steps, which were removed]\n"
	// leastSummary is the fewest tokens that a summary is worth asking for.
	leastSummary = 16
)

// A Counter counts the tokens of a message, with whatever frames it.
type Counter interface {
	Count(message trajectory.Message) int
}

// A Summariser says what happened in turns, in about limit tokens. The messages
// before them are given for context.
type Summariser interface {
	Summarise(ctx context.Context, before, turns []trajectory.Message, limit int) (string, error)
}

// Compressor fits conversations to a budget. It is as safe for concurrent use as its parts.
type Compressor struct {
	Counter    Counter
	Summariser Summariser
	// SummaryTokens is the most that a summary may take; 500 if zero.
	SummaryTokens int
}

// turn is a message, with the results of its calls. It stays or goes as one.
type turn struct {
	messages []trajectory.Message
	tokens   int
}

// Fit returns messages within budget tokens, and whether it had to change them.
//
// System and user messages stay, and so do the assistant's first turn and its last.
// Of the turns between, the fewest that are enough go, oldest first. Their summary
// stands where the last of them stood.
func (c *Compressor) Fit(ctx context.Context, messages []trajectory.Message, budget int) ([]trajectory.Message, bool, error) {
	turns, total := c.split(messages)
	if total <= budget {
		return messages, false, nil
	}
	frame := c.Counter.Count(summaryMessage(""))
	want := c.summaryRoom(budget)
	var removed []int
	candidates := removable(turns)
	isSummary := func(i int) bool { return turns[i].messages[0].Origin == trajectory.OriginSummary }
	for n, i := range candidates {
		if total+want <= budget && !slices.ContainsFunc(candidates[n:], isSummary) {
			break
		}
		removed, total = append(removed, i), total-turns[i].tokens
	}
	room := budget - total
	if room < frame+min(leastSummary, want-frame) {
		return nil, false, fmt.Errorf("%w: the system and user messages and the first and last turns take %d tokens, and %d are free for them and a summary",
			ErrTooLong, total, max(budget, 0))
	}

	var before, gone []trajectory.Message
	for i, t := range turns[:removed[len(removed)-1]+1] {
		if _, goes := slices.BinarySearch(removed, i); goes {
			gone = append(gone, t.messages...)
		} else {
			before = append(before, t.messages...)
		}
	}
	summary, err := c.Summariser.Summarise(ctx, before, gone, min(room, want)-frame)
	if summary = strings.TrimSpace(summary); err == nil && summary == "" {
		err = errors.New("the summary is empty")
	}
	if err != nil {
		return nil, false, fmt.Errorf("summarising: %w", err)
	}
	return slices.Concat(before, []trajectory.Message{c.trim(summary, room)}, messages[len(before)+len(gone):]), true, nil
}

// Least returns the smallest budget at which Fit has room for a full summary, or the
// size of messages if that is less.
func (c *Compressor) Least(messages []trajectory.Message) int {
	turns, total := c.split(messages)
	protected := total
	for _, i := range removable(turns) {
		protected -= turns[i].tokens
	}
	return min(total, protected+c.summaryRoom(protected))
}

// summaryRoom is what a summary and its heading may take of a budget.
func (c *Compressor) summaryRoom(budget int) int {
	return c.Counter.Count(summaryMessage("")) + min(cmp.Or(c.SummaryTokens, 500), max(budget/8, leastSummary))
}

func (c *Compressor) split(messages []trajectory.Message) (turns []turn, total int) {
	for i, m := range messages {
		if m.Role != trajectory.RoleTool || i == 0 {
			turns = append(turns, turn{})
		}
		last, tokens := &turns[len(turns)-1], c.Counter.Count(m)
		last.messages, last.tokens, total = append(last.messages, m), last.tokens+tokens, total+tokens
	}
	return turns, total
}

// removable returns the indexes of the turns that may go: the assistant's own between
// its first and its last, and earlier summaries.
func removable(turns []turn) []int {
	var indexes []int
	for i, t := range turns {
		first := t.messages[0]
		if first.Role == trajectory.RoleAssistant && first.Origin != trajectory.OriginPrefill || first.Origin == trajectory.OriginSummary {
			indexes = append(indexes, i)
		}
	}
	if len(indexes) < 3 {
		return nil
	}
	return indexes[1 : len(indexes)-1]
}

func summaryMessage(summary string) trajectory.Message {
	return trajectory.Message{Role: trajectory.RoleUser, Origin: trajectory.OriginSummary, Content: summaryHeading + summary}
}

// trim cuts a summary that came back too long, and shows that it did.
func (c *Compressor) trim(summary string, room int) trajectory.Message {
	if whole := summaryMessage(summary); c.Counter.Count(whole) <= room {
		return whole
	}
	cut := func(n int) trajectory.Message { return summaryMessage(text.Head(summary, n) + "...") }
	// Counts do not quite rise with length, so the search only comes close.
	for n := sort.Search(len(summary), func(n int) bool { return c.Counter.Count(cut(n)) > room }); n > 0; n-- {
		if c.Counter.Count(cut(n)) <= room {
			return cut(n)
		}
	}
	return summaryMessage("")
}

package compress

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/volley/volley/trajectory"
)

// row is one conversation that is being fitted.
type row struct {
	*Compressor
	messages []trajectory.Message
	tools    []trajectory.Tool
	budget   int
	before   int // its tokens as it came

	counter func([]trajectory.Message) (int, error)
	sizes   map[draft]int
	err     error // the first that the counter gave

	removable []turn // oldest first
	output    *output
	values    *values
}

// turn is a range of messages.
type turn struct{ start, end int }

// draft is one version of a row.
type draft struct {
	edits   int    // how many of the edits of output are made
	removed int    // how many of the removable turns are gone
	summary string // what stands for them, if anything
	request *Request
	bare    bool // no values are carried, and there is no summary
}

func (c *Compressor) newRow(messages []trajectory.Message, tools []trajectory.Tool, budget int) *row {
	r := &row{Compressor: c, messages: messages, tools: tools, budget: budget, counter: c.Tokenizer.Counter(tools)}
	if r.sizes = map[draft]int{{}: r.count(messages)}; r.err == nil {
		r.before = r.sizes[draft{}]
	}
	r.removable = c.removableTurns(messages)
	return r
}

func turnsOf(messages []trajectory.Message) []turn {
	var turns []turn
	for i, m := range messages {
		if m.Role != trajectory.RoleTool || i == 0 {
			turns = append(turns, turn{start: i})
		}
		turns[len(turns)-1].end = i + 1
	}
	return turns
}

// isReply reports whether m is the assistant's, and came after the prompt.
func isReply(m trajectory.Message) bool {
	return m.Role == trajectory.RoleAssistant && m.Origin != trajectory.OriginPrefill && m.Origin != trajectory.OriginSummary
}

// removableTurns returns the replies and the summaries between the first reply and the last.
func (c *Compressor) removableTurns(messages []trajectory.Message) []turn {
	first, last := slices.IndexFunc(messages, isReply), len(messages)-1
	for last >= 0 && !isReply(messages[last]) {
		last--
	}
	return slices.DeleteFunc(turnsOf(messages), func(t turn) bool {
		m := messages[t.start]
		return !isReply(m) && m.Origin != trajectory.OriginSummary ||
			t.start < first || t.start == first && !c.RemoveFirst || t.start >= last || t.end > len(messages)-c.KeepLast
	})
}

// plan finds the draft that fits, but for the text of its summary.
func (c *Compressor) plan(messages []trajectory.Message, tools []trajectory.Tool, budget int, maySummarise bool) (*row, draft, error) {
	r := c.newRow(messages, tools, budget)
	if err := cmp.Or(Verify(messages), r.err); err != nil || r.before <= budget {
		return r, draft{}, err
	}
	r.values = findValues(messages, tools)
	var d draft
	if !c.KeepOutput {
		r.output = newOutput(messages, r.removable, r.values)
		if d = r.fewestEdits(d, r.guessEdits()); r.fits(d) || r.err != nil {
			return r, d, r.err
		}
	}
	if protected := r.size(draft{removed: len(r.removable)}); protected > budget {
		return r, d, cmp.Or(r.err, fmt.Errorf("%w: the tools, the system and user messages and the first and last turns take %d tokens, and the budget is %d",
			ErrTooLong, protected, budget))
	}
	if !maySummarise {
		return r, d, r.needsSummary()
	}
	d = r.chooseSpan(d)
	return r, d, r.err
}

// guessEdits turns the excess into bytes to save, and corrects that twice by a real
// count. In a long row, this spares most of the counts of a search.
func (r *row) guessEdits() int {
	excess := float64(r.before - r.budget)
	n, bytes := r.output.editsToSave(excess * r.bytesPerToken())
	for range 2 {
		saved := max(1, r.before-r.size(draft{edits: n}))
		n, bytes = r.output.editsToSave(excess * bytes / float64(saved))
	}
	return n
}

// fewestEdits returns d with as few edits of output as make it fit, or else with all.
func (r *row) fewestEdits(d draft, guess int) draft {
	if r.output == nil {
		return d
	}
	all := len(r.output.edits)
	d.edits = min(all, search(0, all, guess, func(n int) bool { d.edits = n; return r.fits(d) }))
	return d
}

// build returns a draft's messages, and the index that each had; -1 for the summary.
func (r *row) build(d draft) (messages []trajectory.Message, from []int) {
	messages, from = make([]trajectory.Message, 0, len(r.messages)), make([]int, 0, len(r.messages))
	gone := r.removable[:d.removed]
	for i := 0; i < len(r.messages); i++ {
		if len(gone) == 0 || i != gone[0].start {
			messages, from = append(messages, r.messages[i]), append(from, i)
		} else if i, gone = gone[0].end-1, gone[1:]; len(gone) == 0 && d.summary != "" && !d.bare {
			messages = append(messages, trajectory.Message{Role: trajectory.RoleUser, Origin: trajectory.OriginSummary, Content: d.summary})
			from = append(from, -1)
		}
	}
	if d.edits > 0 {
		r.output.apply(d, messages, from)
	}
	return messages, from
}

// count finds nothing to fit once the counter has failed.
func (r *row) count(messages []trajectory.Message) (n int) {
	if r.err == nil {
		n, r.err = r.counter(messages)
	}
	if r.err != nil {
		return math.MaxInt / 4
	}
	return n
}

func (r *row) size(d draft) int {
	if _, ok := r.sizes[d]; !ok {
		messages, _ := r.build(d)
		r.sizes[d] = r.count(messages)
	}
	return r.sizes[d]
}

func (r *row) fits(d draft) bool { return r.size(d) <= r.budget }

// bytesPerToken serves for guesses, which a real count then puts right.
func (r *row) bytesPerToken() float64 {
	size := 0
	for _, m := range r.messages {
		size += m.Size()
	}
	for _, tool := range r.tools {
		size += tool.Size()
	}
	return float64(size) / float64(max(r.before, 1))
}

// describe builds a draft, and says what became of each message.
func (r *row) describe(d draft) Result {
	messages, from := r.build(d)
	result := Result{Messages: messages, Before: r.before, After: r.count(messages), Request: d.request}
	for k, i := range from {
		switch {
		case i < 0 || messages[k].Content == r.messages[i].Content:
		case r.output.isCut(i, messages[k].Content):
			result.Cut = append(result.Cut, i)
		default:
			result.Collapsed = append(result.Collapsed, i)
		}
	}
	for _, t := range r.removable[:d.removed] {
		for i := t.start; i < t.end; i++ {
			result.Removed = append(result.Removed, i)
		}
		result.Span = trajectory.Span{result.Removed[0], t.end}
	}
	took := func(step Step, taken bool) {
		if taken {
			result.Steps = append(result.Steps, step)
		}
	}
	took(StepCollapse, result.Collapsed != nil)
	took(StepCut, result.Cut != nil)
	took(StepSummarise, d.request != nil)
	took(StepDrop, d.request == nil && d.removed > 0)
	return result
}

// finish returns a draft's result, with its warnings, if it passes verification.
func (r *row) finish(d draft) (Result, error) {
	if d == (draft{}) {
		return Result{Messages: r.messages, Before: r.before, After: r.before}, nil
	}
	result, bare := r.describe(d), d
	bare.bare = true
	if result.Warnings = r.values.unseen(r.build(bare)); result.Warnings != nil {
		lost := map[Warning]bool{}
		for _, w := range r.values.unseen(r.build(d)) {
			lost[w] = true
		}
		for i, w := range result.Warnings {
			result.Warnings[i].Carried = !lost[w]
		}
	}
	if err := r.verify(result); err != nil {
		return Result{Before: r.before, Request: d.request}, err
	}
	return result, nil
}

func (r *row) verify(result Result) error {
	if r.err == nil && result.After > r.budget {
		return fmt.Errorf("%w: it still takes %d tokens, and the budget is %d", ErrTooLong, result.After, r.budget)
	}
	return cmp.Or(r.err, Verify(result.Messages))
}

// search returns the least n from lo to hi that is enough, or hi+1. It works outwards
// from guess, so that a good guess costs two calls. Counts do not quite fall as text
// goes, so the promise is only this: it has seen that n is enough, and that n-1 is not.
func search(lo, hi, guess int, enough func(n int) bool) int {
	for step, n := 1, min(max(guess, lo), hi); lo <= n && n <= hi; step *= 2 {
		if enough(n) {
			hi, n = n-1, n-step
		} else {
			lo, n = n+1, n+step
		}
	}
	return lo + sort.Search(hi+1-lo, func(i int) bool { return enough(lo + i) })
}

// Package compact keeps a long episode within its model's window. It first cuts old
// tool output, and only then has the middle of the history summarised. The record
// keeps every message as it was.
package compact

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	// trigger is the share of the window at which a history is compacted, leaving room for a reply.
	trigger = 0.8
	// stub is how many bytes of an old tool result are kept.
	stub = 200
)

// Engine is an [agent.ContextEngine] for one episode. It measures in bytes, and
// learns from the server's own counts how many of them make a token.
type Engine struct {
	// Window is the model's, in tokens. With zero, it is learnt from the first overflow.
	Window     int
	Summariser model.Model
	// Pinned, if set, returns text that the model must not lose. Once a compaction has left it in no
	// message, it is said again, after the words in lead.
	Pinned func(*trajectory.Record) (lead, text string)

	record        *trajectory.Record
	shown         []int // indexes of the record's messages, in the order that they are sent
	known         int   // how many of them have been considered
	cuts          map[int]int
	bareBefore    int
	reminder      int // the message that last said what is pinned; 0 for none
	sent          int // the size of the last view
	tooLarge      int // the least size that has overflowed
	bytesPerToken float64
}

// View implements [agent.ContextEngine].
func (e *Engine) View(ctx context.Context, record *trajectory.Record, overflowed bool) (*trajectory.View, error) {
	e.catchUp(record, overflowed)
	size, fixed, limit := e.size(), e.fixedSize(), e.limit()
	if overflowed {
		limit = size
	}
	if overflowed || size > limit && limit > fixed {
		if err := e.shrink(ctx, fixed+(limit-fixed)/2, limit); err != nil {
			return nil, err
		}
		if e.size() < size {
			e.remind()
			e.bareBefore = e.known
		} else if overflowed {
			return nil, nil
		}
	}
	e.sent = e.size()
	return e.view(e.shown), nil
}

// remind also takes an outdated reminder out of the view, as no summary would.
func (e *Engine) remind() {
	if e.Pinned == nil {
		return
	}
	lead, pinned := e.Pinned(e.record)
	holds := func(m trajectory.Message) bool { return pinned != "" && strings.Contains(m.Content, pinned) }
	if e.reminder > 0 && !holds(e.record.Messages[e.reminder]) {
		e.shown = slices.DeleteFunc(e.shown, func(i int) bool { return i == e.reminder })
	}
	if pinned != "" && !slices.ContainsFunc(e.view(e.shown).Apply(e.record.Messages), holds) {
		e.record.Messages = append(e.record.Messages, trajectory.Message{Role: trajectory.RoleUser, Origin: trajectory.OriginHarness, Content: lead + pinned})
		e.shown, e.reminder, e.known = append(e.shown, e.known), e.known, e.known+1
	}
}

func (e *Engine) catchUp(record *trajectory.Record, overflowed bool) {
	e.record, e.bytesPerToken = record, cmp.Or(e.bytesPerToken, 4)
	if overflowed {
		e.tooLarge = min(e.sent, cmp.Or(e.tooLarge, math.MaxInt))
	} else if tokens := lastPrompt(record); tokens > 0 {
		e.bytesPerToken = min(8, max(0.5, float64(e.sent)/float64(tokens)))
	}
	for ; e.known < len(record.Messages); e.known++ {
		e.shown = append(e.shown, e.known)
	}
}

// lastPrompt returns the tokens of the last view. A simulated user may have been asked since.
func lastPrompt(record *trajectory.Record) int64 {
	for _, step := range slices.Backward(record.Steps) {
		if step.Role == trajectory.StepAgent {
			return step.Usage.InputTokens
		}
	}
	return 0
}

// limit is the size past which the history is compacted before the server can object.
func (e *Engine) limit() int {
	limit := math.MaxInt
	if e.Window > 0 {
		limit = int(trigger * float64(e.Window) * e.bytesPerToken)
	}
	if e.tooLarge > 0 {
		limit = min(limit, int(trigger*float64(e.tooLarge)))
	}
	return limit
}

// shrink aims at target, by the steps that lose least. The newest results, which the
// model has not yet seen, are cut to the room there is, and further only to get under limit.
func (e *Engine) shrink(ctx context.Context, target, limit int) error {
	e.cuts = maps.Collect(maps.All(e.cuts)) // earlier steps keep the map that they saw
	newest := len(e.shown)
	for newest > 0 && e.record.Messages[e.shown[newest-1]].Role != trajectory.RoleAssistant {
		newest--
	}
	older, latest := slices.Clone(e.shown[:newest]), slices.Clone(e.shown[newest:])
	for size := e.size(); len(older) > 0 && size > target; older = older[1:] {
		size -= e.cut(older[0], stub)
	}
	cutLatest := func(room int) {
		for _, i := range latest {
			e.cut(i, max(stub, room/len(latest)))
		}
	}
	room := target - e.fixedSize()
	cutLatest(room) // no summary could make up for a result that is larger than all the room
	if e.size() > target+room/2 {
		if err := e.summarise(ctx, target); err != nil {
			return err
		}
	}
	for room /= 2; e.size() >= limit && room >= stub/2; room /= 2 {
		cutLatest(room)
	}
	return nil
}

// cut keeps only the ends of a tool result, and returns how many bytes that saves.
func (e *Engine) cut(i, keep int) int {
	before := e.sizeOf(i)
	m := e.record.Messages[i]
	if m.Content = text.Ends(m.Content, keep); m.Role != trajectory.RoleTool || m.Size() >= before {
		return 0
	}
	e.cuts[i] = keep
	return before - m.Size()
}

func (e *Engine) sizeOf(i int) int {
	m := e.record.Messages[i]
	if keep, cut := e.cuts[i]; cut {
		m.Content = text.Ends(m.Content, keep)
	}
	return m.Size()
}

func (e *Engine) toolsSize() (size int) {
	for _, tool := range e.record.Tools {
		size += tool.Size()
	}
	return size
}

func (e *Engine) size() int {
	size := e.toolsSize()
	for _, i := range e.shown {
		size += e.sizeOf(i)
	}
	return size
}

// fixedSize is what no compaction touches: the tools, and what the system and the user said.
func (e *Engine) fixedSize() int {
	size := e.toolsSize()
	for _, i := range e.shown {
		if m := e.record.Messages[i]; m.Role != trajectory.RoleAssistant && m.Role != trajectory.RoleTool && m.Origin != trajectory.OriginSummary {
			size += m.Size()
		}
	}
	return size
}

func (e *Engine) view(indexes []int) *trajectory.View {
	v := &trajectory.View{Cuts: e.cuts, BareBefore: e.bareBefore}
	for _, i := range indexes {
		if n := len(v.Context); n > 0 && v.Context[n-1][1] == i {
			v.Context[n-1][1]++
		} else {
			v.Context = append(v.Context, trajectory.Span{i, i + 1})
		}
	}
	return v
}

package compact

import (
	"context"
	"maps"
	"slices"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/summarise"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/compress"
)

// maxSummary is the most tokens that a summary is asked to take.
const maxSummary = 2000

// counter estimates tokens from a number of bytes for each.
type counter float64

func (c counter) Count(m trajectory.Message) int { return 1 + int(float64(m.Size())/float64(c)) }

// summarise puts a summary in place of enough of the middle to reach target, or of all of it.
func (e *Engine) summarise(ctx context.Context, target int) error {
	var reply model.Reply
	c := compress.Compressor{Counter: counter(e.bytesPerToken), SummaryTokens: maxSummary}
	c.Summariser = summarise.With(model.Func(func(ctx context.Context, request model.Request) (_ model.Reply, err error) {
		request.Session, request.Sample = e.record.ID, e.record.Sample
		reply, err = e.Summariser.Generate(ctx, request)
		return reply, err
	}))
	before := e.view(e.shown).Apply(e.record.Messages)
	budget := max(int(float64(target-e.toolsSize())/e.bytesPerToken), c.Least(before))
	after, changed, err := c.Fit(ctx, before, budget)
	if !changed {
		return err
	}

	// What follows the summary is the end of the old view. What precedes it is part of the rest.
	at := slices.IndexFunc(after, func(m trajectory.Message) bool { return m.Origin == trajectory.OriginSummary })
	tail := len(before) - len(after[at+1:])
	var kept, gone []int
	for i, m := range before[:tail] {
		if next := after[len(kept)]; len(kept) < at && m.Role == next.Role && m.Content == next.Content && slices.Equal(m.ToolCalls, next.ToolCalls) {
			kept = append(kept, e.shown[i])
		} else {
			gone = append(gone, e.shown[i])
		}
	}
	e.record.AddStep(reply.Step(trajectory.StepSummary, *e.view(gone)), after[at])
	e.shown, e.known = slices.Concat(kept, []int{e.known}, e.shown[tail:]), e.known+1
	e.cuts = maps.Clone(e.cuts)
	maps.DeleteFunc(e.cuts, func(i, _ int) bool { return slices.Contains(gone, i) })
	return nil
}

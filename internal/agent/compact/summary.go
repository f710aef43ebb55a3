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

// estimate counts tokens from a number of bytes for each.
type estimate float64

func (e estimate) Counter([]trajectory.Tool) func([]trajectory.Message) (int, error) {
	return func(messages []trajectory.Message) (total int, _ error) {
		for _, m := range messages {
			total += 1 + int(float64(m.Size())/float64(e))
		}
		return total, nil
	}
}

// summarise puts a summary in place of enough of the middle to reach target, or of all of it.
func (e *Engine) summarise(ctx context.Context, target int) error {
	var reply model.Reply
	c := compress.Compressor{Tokenizer: estimate(e.bytesPerToken), SummaryTokens: maxSummary}
	c.Summariser = summarise.With(model.Func(func(ctx context.Context, request model.Request) (_ model.Reply, err error) {
		request.Session, request.Sample = e.record.ID, e.record.Sample
		reply, err = e.Summariser.Generate(ctx, request)
		return reply, err
	}))
	result, err := c.Shorten(ctx, e.view(e.shown).Apply(e.record.Messages), int(float64(target-e.toolsSize())/e.bytesPerToken))
	if err != nil || result.Removed == nil {
		return err
	}

	var kept, gone []int
	end := result.Span[1]
	for i, index := range e.shown[:end] {
		if _, removed := slices.BinarySearch(result.Removed, i); removed {
			gone = append(gone, index)
		} else {
			kept = append(kept, index)
		}
	}
	e.record.AddStep(reply.Step(trajectory.StepSummary, *e.view(gone)), result.Messages[len(kept)])
	e.shown, e.known = slices.Concat(kept, []int{e.known}, e.shown[end:]), e.known+1
	e.cuts = maps.Clone(e.cuts)
	for _, i := range gone {
		delete(e.cuts, i)
	}
	return nil
}

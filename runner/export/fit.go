package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/volley/volley/internal/tokens"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/compress"
	"github.com/volley/volley/trajectory/format"
)

// errUncounted means that a chat template refused one conversation.
var errUncounted = errors.New("it cannot be counted")

// fitter makes rows fit the budget. A nil one, for a plain export, does nothing.
type fitter struct {
	*Compression
	compressor compress.Compressor
	dry        bool
	cpu        chan struct{} // a place for each core, which a row gives up while it waits for a summary
	buyer      *buyer        // nil if the strategy needs no summary
}

func (x *exporter) newFitter(ctx context.Context) (*fitter, error) {
	c := x.Compress
	tokenizer, err := tokens.Load(ctx, c.Tokenizer, tokens.Options{ChatTemplate: c.ChatTemplate, Log: x.Log})
	if err != nil {
		return nil, err
	}
	f := &fitter{Compression: c, dry: x.DryRun, cpu: make(chan struct{}, cores())}
	f.compressor = compress.Compressor{Tokenizer: tokenizer, SummaryTokens: c.SummaryTokens, NoContext: !x.format.Masks}
	if x.Format == "hermes" {
		hermes, _ := format.NewHermes(x.SystemTemplate) // settle has tried it; with none, the zero value has our prose
		f.compressor.Tokenizer = hermesTokenizer{tokenizer, hermes}
	}
	x.manifest.Compression = &CompressionCounts{Steps: map[compress.Step]int{}, ChatTemplate: tokenizer.HasTemplate()}
	if c.Strategy == bySummary {
		f.buyer, err = newBuyer(c, x.sources, x.DryRun)
	}
	return f, err
}

func (f *fitter) buys() bool { return f != nil && f.buyer != nil && !f.dry }

// window is wide where a few slow summaries would otherwise hold up all the rows behind them.
func (f *fitter) window() int {
	if f.buys() {
		return 16 * cap(f.buyer.calls)
	}
	return 4 * cores()
}

// occupy waits for a core, and returns a function that frees it.
func (f *fitter) occupy() (free func()) {
	if f == nil {
		return func() {}
	}
	f.cpu <- struct{}{}
	return func() { <-f.cpu }
}

// fit returns at least one result, even with an error.
func (f *fitter) fit(ctx context.Context, e episode, s format.Sample) (all []compress.Result, err error) {
	var one compress.Result
	switch c := f.compressor; {
	case f.Strategy == bySplit:
		all, err = c.Split(s.Messages, s.Tools, f.MaxTokens)
	case f.buyer != nil && f.dry:
		if one, err = c.Plan(s.Messages, s.Tools, f.MaxTokens); one.Request != nil {
			f.buyer.foresee(e, *one.Request)
		}
	default:
		if f.buyer != nil {
			c.Summariser = waiting{f, f.buyer.of(e)}
		}
		one, err = c.Fit(ctx, s.Messages, s.Tools, f.MaxTokens)
	}
	if len(all) == 0 {
		all = []compress.Result{one}
	}
	if err != nil && ctx.Err() == nil && reasonFor(err) == "" {
		err = fmt.Errorf("%w: %w", errUncounted, err)
	} else if errors.Is(err, compress.ErrSummary) {
		f.buyer.fail(err)
	}
	return all, err
}

// waiting lets other rows have the core while a summary is written.
type waiting struct {
	*fitter
	next compress.Summariser
}

func (w waiting) Summarise(ctx context.Context, request compress.Request) (string, error) {
	<-w.cpu
	defer w.occupy()
	return w.next.Summarise(ctx, request)
}

// conclude adds what the summaries took to counts, and returns an error if some failed.
func (f *fitter) conclude(counts *CompressionCounts) error {
	if f == nil || f.buyer == nil {
		return nil
	}
	return f.buyer.conclude(counts)
}

func (f *fitter) close() {
	if f != nil && f.buyer != nil {
		f.buyer.close()
	}
}

// hermesTokenizer counts the turns of the format hermes, which has prose and ids that the messages lack.
type hermesTokenizer struct {
	*tokens.Tokenizer
	hermes format.Hermes
}

func (t hermesTokenizer) Counter(tools []trajectory.Tool) func([]trajectory.Message) (int, error) {
	count, plain := t.Tokenizer.Counter(nil), t.Tokenizer.Counter(tools)
	roles := map[string]trajectory.Role{}
	if t.HasTemplate() {
		roles = map[string]trajectory.Role{"system": trajectory.RoleSystem, "gpt": trajectory.RoleAssistant}
	}
	return func(messages []trajectory.Message) (int, error) {
		turns, err := t.hermes.Turns(format.Sample{Messages: messages, Tools: tools})
		if err != nil { // a part that is no row; a row that is unfit is refused later
			return plain(messages)
		}
		shown := make([]trajectory.Message, len(turns))
		for i, turn := range turns {
			shown[i] = trajectory.Message{Role: cmp.Or(roles[turn.From], trajectory.RoleUser), Content: turn.Value}
		}
		return count(shown)
	}
}

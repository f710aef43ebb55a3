package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/similar"
	"github.com/volley/volley/trajectory"
)

// filter drops episodes for what each is by itself. It is safe for concurrent use.
type filter struct {
	where     *expr.Expr
	benchmark similar.Benchmark
	items     []string // what to call each of the benchmark's
	overlap   float64
}

func newFilter(ctx context.Context, o *Options) (f *filter, err error) {
	f = &filter{overlap: cmp.Or(o.Overlap, 0.5)}
	if o.Where != "" {
		if f.where, err = expr.Compile(expr.Unbraced(o.Where)); err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
	}
	for _, path := range o.Exclude {
		for task, err := range datasets.Tasks(ctx, datasets.Config{Path: path, Prompt: o.ExcludePrompt, Log: o.Log}) {
			if err != nil {
				return nil, fmt.Errorf("--exclude: %s", strings.ReplaceAll(err.Error(), "dataset.prompt", "--exclude-prompt"))
			}
			f.benchmark.Add(task.Messages[len(task.Messages)-1].Content)
			f.items = append(f.items, task.Place)
		}
	}
	f.benchmark.Close()
	return f, nil
}

// check returns nil for an episode that passes.
func (f *filter) check(record *trajectory.Record) (*verdict, error) {
	if record.Error != nil {
		return &verdict{DroppedError, record.Error.Source + ": " + record.Error.Message}, nil
	}
	if selected, err := f.selects(record); !selected {
		return &verdict{reason: DroppedWhere}, err
	}
	if len(f.items) == 0 {
		return nil, nil
	}
	var texts []string
	for _, agent := range record.Family() {
		for _, m := range agent.Messages {
			texts = append(texts, textsOf(m)...)
		}
	}
	if item, share := f.benchmark.Find(texts); share >= f.overlap {
		return &verdict{DroppedOverlap, fmt.Sprintf("it holds %.0f%% of %s", 100*share, f.items[item])}, nil
	}
	return nil, nil
}

func (f *filter) selects(record *trajectory.Record) (bool, error) {
	if f.where == nil {
		return true, nil
	}
	scope, err := expr.OfRecord(record)
	if err != nil {
		return false, err
	}
	selected, err := f.where.Bool(scope)
	if err != nil {
		if record.Reward == nil {
			err = errors.Join(err, errors.New("its reward is null, as the job has no scorers"))
		}
		return false, fmt.Errorf("--where, for task %q: %w", record.TaskID, err)
	}
	return selected, nil
}

// textsOf returns what a message says, with the escapes of its calls and results undone.
func textsOf(m trajectory.Message) []string {
	texts := []string{m.Content, m.Reasoning}
	values := func(object string) {
		if gjson.Valid(object) {
			gjson.Parse(object).ForEach(func(_, value gjson.Result) bool {
				texts = append(texts, value.String())
				return true
			})
		} else {
			texts = append(texts, object)
		}
	}
	if m.Role == trajectory.RoleTool {
		texts = nil
		values(m.Content)
	}
	for _, call := range m.ToolCalls {
		texts = append(texts, call.Function.Name)
		values(call.Function.Arguments)
	}
	return texts
}

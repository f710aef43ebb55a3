package export

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/volley/volley/internal/outfile"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory/format"
)

// Options choose the episodes, the shape of their rows, and where those go. The manifest holds a copy.
// docs/training.md describes each under its flag's name.
type Options struct {
	// Out is the file, whose extension gives its kind. If it is empty, JSONL goes to Stdout, with no manifest.
	Out    string    `json:"-"`
	Stdout io.Writer `json:"-"`
	Card   bool      `json:"card,omitempty"`

	Format         string `json:"format"`                    // openai if empty
	System         string `json:"system"`                    // keep (also if empty), drop, or the text to put in its place
	SystemTemplate string `json:"system_template,omitempty"` // the prose of the format hermes
	Reasoning      string `json:"reasoning"`                 // keep (also if empty), inline or drop
	Metadata       bool   `json:"metadata"`

	// For the format tokens.
	Normalise bool `json:"normalise,omitempty"`
	DropEqual bool `json:"drop_equal,omitempty"`

	// Episodes are selected by these, in this order.
	Where         string   `json:"where,omitempty"`
	Exclude       []string `json:"exclude,omitempty"`        // benchmarks, as a dataset's path names one
	ExcludePrompt string   `json:"exclude_prompt,omitempty"` // a template for their text, as dataset.prompt is
	Overlap       float64  `json:"overlap,omitempty"`        // the share of an item that is too much; 0.5 if zero
	Dedup         string   `json:"dedup,omitempty"`          // exact or near
	Similarity    float64  `json:"similarity,omitempty"`     // that counts as near; 0.85 if zero
	Best          int      `json:"best,omitempty"`           // of each task

	Validation float64 `json:"validation,omitempty"` // the share of tasks that go to a file of their own
	Seed       int64   `json:"seed"`

	Redact    bool     `json:"redact"`
	RedactEnv []string `json:"redact_env,omitempty"` // further variables whose values are secrets

	// Compress, if set, makes each row fit a budget.
	Compress *Compression `json:"compress,omitempty"`
	// DryRun only counts: it writes nothing, and calls no model.
	DryRun bool `json:"-"`

	Log      func(line string) `json:"-"`
	Progress func(Progress)    `json:"-"`
}

// Compression says how to make rows fit a budget.
type Compression struct {
	MaxTokens     int    `json:"max_tokens"`
	Strategy      string `json:"strategy"`  // summarise (also if empty), cut or split
	Tokenizer     string `json:"tokenizer"` // o200k if empty
	ChatTemplate  string `json:"chat_template,omitempty"`
	SummaryTokens int    `json:"summary_tokens,omitempty"` // 500 if zero

	// These name the summariser. With no Model, it is that of each episode's own job.
	Model     string `json:"model,omitempty"`
	Provider  string `json:"provider,omitempty"`
	BaseURL   string `json:"-"`
	APIKeyEnv string `json:"-"`

	Cache       string        `json:"-"` // the folder for summaries; if empty, each run's own
	Timeout     time.Duration `json:"-"` // for one summary, with its retries; 5 minutes if zero
	Concurrency int           `json:"-"` // summaries at once; 16 if zero
}

// Progress is how far an export has come.
type Progress struct {
	Choosing bool // this is the first of two passes
	Read, Of int  // episodes
	Rows     int
}

const (
	keep, drop, inline        = "keep", "drop", "inline"
	exact, near               = "exact", "near"
	bySummary, byCut, bySplit = "summarise", "cut", "split"
	tokenFormat               = "tokens"
)

// Formats returns the names that Options.Format takes.
func Formats() []string { return append(format.Names(), tokenFormat) }

// settle fills in the defaults, checks what can be checked without a run, and returns the format.
func (o *Options) settle() (f format.Format, err error) {
	need := func(ok bool, rule string) {
		if !ok && err == nil {
			err = errors.New(rule)
		}
	}
	oneOf := func(flag string, value *string, choices ...string) {
		*value = cmp.Or(*value, choices[0])
		need(slices.Contains(choices, *value), fmt.Sprintf("%s cannot be %q: %s", flag, *value, text.Suggest(*value, choices)))
	}
	o.Format, o.System, o.Redact = cmp.Or(o.Format, "openai"), cmp.Or(o.System, keep), o.Redact || len(o.RedactEnv) > 0
	if f = format.Tokens(); o.Format != tokenFormat {
		need(slices.Contains(Formats(), o.Format), fmt.Sprintf("there is no format %q: %s", o.Format, text.Suggest(o.Format, Formats())))
		f, _ = format.Named(o.Format)
	}
	if o.SystemTemplate != "" && err == nil {
		var own format.Hermes
		own, err = format.NewHermes(o.SystemTemplate)
		f = own.Format()
		need(o.Format == "hermes", "--system-template is only for --format hermes: see --system")
	}
	if oneOf("--reasoning", &o.Reasoning, keep, inline, drop); o.Dedup != "" {
		oneOf("--dedup", &o.Dedup, exact, near)
	}
	err = cmp.Or(err, o.checkTokens())
	need(o.Similarity == 0 || o.Dedup == near && o.Similarity >= 0.7 && o.Similarity <= 1, "--similarity goes with --dedup near, and must be from 0.7 to 1")
	need(o.Overlap == 0 || len(o.Exclude) > 0 && o.Overlap > 0 && o.Overlap <= 1, "--overlap goes with --exclude, and must be from 0 to 1")
	need(o.ExcludePrompt == "" || len(o.Exclude) > 0, "--exclude-prompt goes with --exclude: name the benchmark's file")
	need(o.Best >= 0, "--best must be more than 0")
	need(o.Validation >= 0 && o.Validation < 1, "--validation must be a share under 1, such as 0.05")
	need(o.DryRun || !outfile.IsStream(o.Out) || o.Validation == 0 && !o.Card, "--validation and --card write files beside the output: name that with --out")
	packed := filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(o.Out, ".gz"), ".zst"))
	need(!slices.Contains([]string{".csv", ".tsv", ".xlsx", ".arrow"}, packed) && (packed != ".parquet" || o.parquet()),
		fmt.Sprintf("--out %s: name a .jsonl, .jsonl.gz, .jsonl.zst or .parquet file", o.Out))
	if o.Compress != nil {
		c := new(*o.Compress)
		o.Compress, c.Tokenizer = c, cmp.Or(c.Tokenizer, "o200k")
		if c.Strategy == "summarize" {
			c.Strategy = bySummary
		}
		oneOf("--strategy", &c.Strategy, bySummary, byCut, bySplit)
		need(c.MaxTokens > 0 && c.SummaryTokens >= 0 && c.Concurrency >= 0 && c.Timeout >= 0, "--max-tokens must be more than 0, and no limit may be negative: try --max-tokens 8000")
		need(c.Strategy != bySplit || !f.Pairs, "--strategy split cannot make pairs: use summarise or cut")
		need(!f.OnePerTask, "the format "+o.Format+" holds no conversation to compress: use `volley export`")
	}
	return f, err
}

func (o *Options) parquet() bool { return filepath.Ext(o.Out) == ".parquet" }

func (o *Options) log(format string, args ...any) {
	if o.Log != nil {
		o.Log(fmt.Sprintf(format, args...))
	}
}

package main

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner/export"
)

const maxSystemTemplate = 1 << 20

func newExport(console *ui.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export RUN...",
		Short: "Write episodes as training rows",
		Long:  "Write the episodes of runs as training rows, with a manifest and a list of those that were dropped beside them.",
		Example: `  volley export runs/quickstart --where 'reward >= 1' --out train.jsonl
  volley export runs/a runs/b --format trl --best 2 --dedup near --validation 0.05 --card --out data/train.parquet
  volley export runs/a --format dpo --exclude HumanEval.jsonl --redact --out pairs.jsonl.zst
  volley export runs/rl --format tokens --normalise --drop-equal --out rows.parquet`,
	}
	o := makeExport(cmd, console, nil)
	cmd.Flags().BoolVar(&o.Normalise, "normalise", false, "for the format tokens: divide advantages by their group's standard deviation")
	cmd.Flags().BoolVar(&o.DropEqual, "drop-equal", false, "for the format tokens: drop groups whose rewards are all equal")
	return cmd
}

// makeExport gives a command what export and compress have in common, and returns the options that its flags fill in.
func makeExport(cmd *cobra.Command, console *ui.Console, compression *export.Compression) *export.Options {
	o := export.Options{Compress: compression, Log: console.Log, Progress: console.ExportProgress}
	var template string
	cmd.Args = arguments(1, math.MaxInt)
	cmd.RunE = func(cmd *cobra.Command, runs []string) error {
		if o.Stdout = cmd.OutOrStdout(); template != "" {
			data, err := text.ReadFile(template, maxSystemTemplate)
			if err != nil {
				return fmt.Errorf("--system-template: %w", err)
			}
			o.SystemTemplate = text.Decode(data)
		}
		manifest, err := export.Export(cmd.Context(), runs, o)
		if console.Close(); manifest != nil && o.DryRun {
			ui.Exported(cmd.OutOrStdout(), manifest)
		} else if manifest != nil {
			ui.Exported(cmd.ErrOrStderr(), manifest)
		}
		return err
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.Out, "out", "", "the `FILE` to write: .jsonl, .jsonl.gz, .jsonl.zst or .parquet (default: standard output)")
	o.Format = "openai"
	addFormat(cmd, &o.Format, export.Formats()...)
	f.StringVar(&o.System, "system", "keep", "the system turn: keep, drop, or the `TEXT` to put in its place")
	f.StringVar(&template, "system-template", "", "for the format hermes: a `FILE` with its system turn's prose, and {{ tools }}")
	f.StringVar(&o.Reasoning, "reasoning", "keep", "keep, inline (in think tags) or drop")
	f.BoolVar(&o.Metadata, "metadata", false, "add each episode's id, task, model and reward to its row")
	f.StringVar(&o.Where, "where", "", "keep the episodes for which `EXPR` is true")
	f.StringArrayVar(&o.Exclude, "exclude", nil, "drop episodes that hold a task of the benchmark in this `FILE`; may be repeated")
	f.StringVar(&o.ExcludePrompt, "exclude-prompt", "", "a `TEMPLATE` for a benchmark task's text, if it has no usual prompt column")
	f.Float64Var(&o.Overlap, "overlap", 0, "the `SHARE` of such a task that is too much (default 0.5)")
	f.StringVar(&o.Dedup, "dedup", "", "keep only the best of episodes that are the same: exact or near")
	f.Float64Var(&o.Similarity, "similarity", 0, "the `SHARE` of common text that counts as near (default 0.85)")
	f.IntVar(&o.Best, "best", 0, "keep each task's `N` best episodes, or pairs")
	f.Float64Var(&o.Validation, "validation", 0, "write this `SHARE` of the tasks to a file of their own")
	f.Int64Var(&o.Seed, "seed", 0, "the seed of that split")
	f.BoolVar(&o.Redact, "redact", false, "mask well-known kinds of key, and the values of the run's own key variables")
	f.StringSliceVar(&o.RedactEnv, "redact-env", nil, "also mask the values of these `VARIABLES`")
	f.BoolVar(&o.Card, "card", false, "write a dataset card, README.md, beside the output")
	f.BoolVar(&o.DryRun, "dry-run", false, "say what would be written, and call no model")
	return &o
}

package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/outfile"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/internal/viewer"
	"github.com/volley/volley/runner"
)

func newCompare() *cobra.Command {
	var format, out string
	var options runner.CompareOptions
	formats := append(ui.Formats(), "html")
	cmd := &cobra.Command{
		Use:   "compare BASE [NEW]",
		Short: "Say whether one run or variant is worse than another",
		Long: `Compare two runs, or two variants of one, task by task. BASE may be a baseline's file.
The exit code is 1 if the new side is worse, and 3 if a side is unfinished or no task is on both.`,
		Example: `  volley compare baseline.json runs/smoke --tolerance 0.02
  volley compare runs/sweep --base qwen3-8b --new qwen3-32b`,
		Args: arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := oneOf("--format", format, formats...); err != nil {
				return err
			}
			next := args[len(args)-1]
			comparison, verdict := runner.Compare(args[0], next, options)
			if comparison == nil {
				return verdict
			}
			if len(args) == 1 && comparison.Base.Variant == comparison.New.Variant {
				return fmt.Errorf("%s has only one variant: name the run to compare it with, as in `volley compare BASE NEW`", next)
			}
			return cmp.Or(outfile.Write(out, cmd.OutOrStdout(), next, func(w io.Writer) error {
				if format == "html" {
					return viewer.WriteComparison(w, comparison)
				}
				return ui.Comparison(w, comparison, format)
			}), verdict)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&options.BaseVariant, "base", "", "the base's `VARIANT`: its name, or a value that only it has")
	cmd.Flags().StringVar(&options.NewVariant, "new", "", "the new side's `VARIANT` (default: the base's, or the other of two)")
	cmd.Flags().Float64Var(&options.Tolerance, "tolerance", 0, "call it worse only if it has surely dropped by more than `X`")
	cmd.Flags().StringVar(&options.Cluster, "cluster", "", "treat tasks with the same value in this `COLUMN` as related")
	addFormat(cmd, &format, formats...)
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write (default: standard output)")
	return cmd
}

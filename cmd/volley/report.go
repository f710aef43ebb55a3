package main

import (
	"cmp"
	"errors"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/outfile"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/internal/viewer"
	"github.com/volley/volley/runner"
)

func newReport() *cobra.Command {
	var format, out string
	var least float64
	var options runner.SummaryOptions
	formats := append(ui.Formats(), "html", "baseline")
	cmd := &cobra.Command{
		Use:   "report RUN",
		Short: "Print a run's scores, errors, tool use, tokens and cost",
		Long:  "Print a run's scores by variant, with its errors, tool use, tokens, cost and latency. The run may still be going.",
		Example: `  volley report runs/math --by subject
  volley report runs/smoke --format junit --out junit.xml --fail-under 0.8
  volley report runs/smoke --format html --out report.html
  volley report runs/smoke --format baseline --out baseline.json`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := oneOf("--format", format, formats...); err != nil {
				return err
			}
			if math.IsNaN(least) {
				return errors.New("--fail-under must be a number, such as 0.8")
			}
			options.Episodes = ui.NeedsEpisodes(format)
			summary, err := runner.Summarise(args[0], options)
			if err != nil {
				return err
			}
			err = outfile.Write(out, cmd.OutOrStdout(), args[0], func(w io.Writer) error {
				if format == "html" {
					return viewer.WriteReport(w, args[0], summary)
				}
				return ui.Report(w, summary, format)
			})
			if cmd.Flag("fail-under").Changed {
				return cmp.Or(err, summary.AtLeast(least))
			}
			return err
		},
	}
	cmd.Flags().SortFlags = false
	addFormat(cmd, &format, formats...)
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write (default: standard output)")
	cmd.Flags().StringVar(&options.By, "by", "", "also give the scores for each value of this `COLUMN`")
	cmd.Flags().StringVar(&options.Cluster, "cluster", "", "treat tasks with the same value in this `COLUMN` as related, in the intervals")
	cmd.Flags().Float64Var(&least, "fail-under", 0, "exit with 1 if a variant's mean is under `X`")
	return cmd
}

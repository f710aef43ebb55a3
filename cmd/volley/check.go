package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

func newCheck(console *ui.Console) *cobra.Command {
	var format string
	options := runner.AuditOptions{Options: runOptions(console)}
	cmd := &cobra.Command{
		Use:   "check [JOB]",
		Short: "Audit a job's tasks, with no model",
		Long: `Try each task with agents that need no model, and exit with 1 if one has a flaw:
  oracle    the task's own solution passes
  noop      doing nothing fails
  repeat    grading the same work again gives the same scores
  planted   a planted reward file earns nothing
  exit0     a solution file that only exits with 0 earns nothing
  hidden    the agent can see no tests, solution or later commits`,
		Example: "  volley check humaneval.yaml\n  volley check --dataset tasks/ --limit 20",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := loadJob(cmd, args)
			if err != nil {
				return err
			}
			if err := oneOf("--format", format, "text", "json"); err != nil {
				return err
			}
			audits, err := runner.Audit(cmd.Context(), job, options)
			if console.Close(); len(audits) > 0 && format == "json" {
				fmt.Fprintln(cmd.OutOrStdout(), jsontext.String(audits))
			} else if len(audits) > 0 {
				ui.Audits(cmd.OutOrStdout(), audits)
			}
			return err
		},
	}
	addJobFlags(cmd, "dataset", "limit", "sandbox", "image", "concurrency")
	cmd.Flags().IntVar(&options.Repeats, "repeats", 3, "grade the solution `N` times")
	cmd.Flags().StringSliceVar(&options.Skip, "skip", nil, "leave out these `CHECKS`: "+strings.Join(runner.Checks(), ", "))
	addFormat(cmd, &format, "text", "json")
	return cmd
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

func newReport() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "report RUN",
		Short:   "Print a run's scores, errors, tool use, tokens and cost",
		Example: "  volley report runs/quickstart\n  volley report runs/quickstart --format json",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if format != "text" && format != "json" {
				return fmt.Errorf("--format cannot be %q: choose text or json", format)
			}
			summary, err := runner.Summarise(args[0])
			if err != nil {
				return err
			}
			if format == "json" {
				_, err = cmd.OutOrStdout().Write(summary.JSON())
				return err
			}
			ui.Summary(cmd.OutOrStdout(), summary)
			return nil
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "text or json")
	return cmd
}

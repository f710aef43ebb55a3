package main

import (
	"bufio"
	"cmp"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/trajectory"
)

func newShow() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show RUN [ID]",
		Short: "List a run's episodes, or print a transcript",
		Long: `List a run's episodes, or print the transcript of each that ID names: a task's id,
or the start of an episode's. An episode in error shows its last attempt.`,
		Example: "  volley show runs/quickstart\n  volley show runs/quickstart count-lines",
		Args:    arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := trajectory.Open(args[0])
			if err != nil {
				return err
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			return cmp.Or(ui.Show(out, run, append(args, "")[1], asJSON), out.Flush())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the records themselves, one on each line")
	return cmd
}

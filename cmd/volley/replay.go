package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

func newReplay(console *ui.Console) *cobra.Command {
	var format string
	options := runOptions(console)
	cmd := &cobra.Command{
		Use:   "replay RUN",
		Short: "Play a run's replies against new sandboxes, with no model, and score them again",
		Long: `Play each recorded reply against a new sandbox, even where a tool's result now differs, and score it
into a new run. It needs no key. It shows each episode's first differing result, and exits with 1 if a reward changed.`,
		Example: "  volley replay runs/smoke\n  volley replay runs/smoke --image my-image:next --out runs/smoke-next",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			overrides, err := jobOverrides(cmd)
			if err = cmp.Or(err, oneOf("--format", format, "text", "json")); err != nil {
				return err
			}
			found, err := runner.Replay(cmd.Context(), args[0], options, overrides...)
			if console.Close(); found != nil && format == "json" {
				fmt.Fprintf(cmd.OutOrStdout(), "%s", found.JSON())
			} else if found != nil {
				ui.Replayed(cmd.OutOrStdout(), found)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&options.Out, "out", "", "the new run `FOLDER` (default runs/NAME-replay)")
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "start again even if an earlier replay was cut short")
	addFormat(cmd, &format, "text", "json")
	addJobFlags(cmd, "dataset", "sandbox", "image", "concurrency")
	return cmd
}

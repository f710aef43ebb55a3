package main

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

func newImport(console *ui.Console) *cobra.Command {
	options := runner.Options{Log: console.Log, Progress: console.ImportProgress}
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Make a run of other tools' trajectories",
		Long: `Make a run folder of files in any of these formats, which are told by their content: OpenAI messages,
Hermes and plain ShareGPT, ATIF, SWE-agent, mini-swe-agent and tau-bench.`,
		Example: "  volley import gpt-4o-airline.json --out runs/airline\n  volley import trajectories/*.traj --out runs/swe-agent",
		Args:    arguments(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, summary, err := runner.Import(cmd.Context(), args, options)
			if err != nil {
				return err
			}
			return sayHowItWent(cmd, console, summary, nil, runner.Options{Out: dir}, "")
		},
	}
	cmd.Flags().StringVar(&options.Out, "out", "", "the new run `FOLDER` (default runs/NAME, after the first file)")
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "move a run that is there aside")
	return cmd
}

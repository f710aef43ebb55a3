package main

import (
	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/trajectory"
)

func newScore(console *ui.Console) *cobra.Command {
	var file string
	options := runOptions(console)
	cmd := &cobra.Command{
		Use:   "score RUN",
		Short: "Score a run again, into a new one, with no call to the agent's model",
		Long: `Score a run's episodes again, with the scorers of another job, and write them to a new run.
For a scorer that looks into the sandbox, the recorded calls are first run again in a new one.
Run again, it resumes, and cannot tell that a grader's program or server has changed: give --fresh then.`,
		Example: "  volley score runs/gsm8k --job stricter.yaml --out runs/gsm8k-strict\n  volley score runs/gsm8k --scorer math",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			overrides, err := jobOverrides(cmd)
			if err != nil {
				return err
			}
			job, err := runner.LoadScoring(args[0], file, overrides...)
			if err != nil {
				return err
			}
			if _, err := trajectory.Open(options.Dir(job)); err == nil && !options.Fresh {
				console.Log("warning: the scores that " + options.Dir(job) + " has are kept: if a grader's program or server has changed since, give --fresh")
			}
			return runJob(cmd, console, job, options, "")
		},
	}
	cmd.Flags().StringVar(&file, "job", "", "the job `FILE` whose scorers to use (default: the run's own)")
	cmd.Flags().StringVar(&options.Out, "out", "", "the new run `FOLDER` (default runs/NAME-scored)")
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "move an earlier scoring aside and start again")
	addJobFlags(cmd, "dataset", "sandbox", "image", "concurrency", "max-cost")
	return cmd
}

package main

import (
	"cmp"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

func newMerge(console *ui.Console) *cobra.Command {
	options := runOptions(console)
	cmd := &cobra.Command{
		Use:     "merge SHARD...",
		Short:   "Join the runs that --shard made",
		Long:    "Join all the shards of one job into a run folder. If some were unfinished, `run` with the job resumes that folder.",
		Example: "  volley merge runs/humaneval-shard-*",
		Args:    arguments(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, summary, err := runner.Merge(cmd.Context(), args, options)
			if summary == nil {
				return err
			}
			if err != nil { // to merge again would not resume it
				err = fmt.Errorf("%w\n`%s run` with the job and --out %s resumes it", err, program(), ui.Word(dir))
			}
			return cmp.Or(sayHowItWent(cmd, console, summary, nil, runner.Options{Out: dir}, ""), err)
		},
	}
	cmd.Flags().StringVar(&options.Out, "out", "", "the new run `FOLDER` (default runs/NAME)")
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "move a run that is there aside")
	return cmd
}

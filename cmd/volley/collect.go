package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner/cluster"
)

func newCollect(console *ui.Console) *cobra.Command {
	var config cluster.Config
	options := runOptions(console)
	cmd := &cobra.Command{
		Use:     "collect [ID]",
		Short:   "Make a run folder of a run in the workers' store",
		Long:    "Make a run folder of a run in the store, such as a schedule's firing. With no ID, list those that it has.",
		Example: "  volley collect --store s3://evals/volley",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(cmd, config)
			if err != nil {
				return err
			}
			defer c.Close()
			if len(args) == 0 {
				ids, err := c.Runs(cmd.Context())
				for _, id := range ids {
					fmt.Fprintln(cmd.OutOrStdout(), text.Printable(id))
				}
				return err
			}
			options.Out = cmp.Or(options.Out, "runs/"+strings.NewReplacer(":", "-", "/", "-").Replace(args[0]))
			summary, err := c.Collect(cmd.Context(), args[0], options)
			return sayHowItWent(cmd, console, summary, err, options, "")
		},
	}
	addStoreFlag(cmd, &config)
	cmd.Flags().StringVar(&options.Out, "out", "", "the run `FOLDER` (default runs/ID)")
	return cmd
}

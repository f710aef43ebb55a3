package main

import (
	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner/cluster"
)

func newCancel(console *ui.Console) *cobra.Command {
	var config cluster.Config
	cmd := &cobra.Command{
		Use:     "cancel RUN",
		Short:   "Stop a run on Temporal, or remove a schedule",
		Long:    "Stop a run that was submitted to Temporal, by its folder or its id. What it has done is kept. A schedule's id removes that schedule.",
		Example: "  volley cancel runs/humaneval --temporal localhost:7233",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(cmd, config)
			if err != nil {
				return err
			}
			defer c.Close()
			if err = c.Cancel(cmd.Context(), args[0]); err == nil {
				console.Log("cancelled " + args[0])
			}
			return err
		},
	}
	addTemporalFlags(cmd, &config)
	return cmd
}

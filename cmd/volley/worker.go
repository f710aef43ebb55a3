package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner/cluster"
)

func newWorker(console *ui.Console) *cobra.Command {
	var config cluster.Config
	options := cluster.WorkerOptions{Log: console.Log}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run episodes for jobs that are submitted to Temporal",
		Long: `Take episodes from Temporal, and run them with this machine's sandboxes and keys.
SIGTERM or Ctrl-C drains it: it finishes the episodes that it has begun, and gives the rest back.`,
		Example: "  volley worker --temporal localhost:7233 --store file:///shared/volley --allow-endpoint http://gpu-1:8000/v1",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := connect(cmd, config)
			if err != nil {
				return err
			}
			defer c.Close()
			return c.Work(cmd.Context(), options)
		},
	}
	addTemporalFlags(cmd, &config)
	addStoreFlag(cmd, &config)
	f := cmd.Flags()
	f.IntVar(&options.Concurrency, "concurrency", 16, "run `N` episodes at once")
	f.StringArrayVar(&options.AllowEndpoints, "allow-endpoint", nil, "a `URL` that may be sent this worker's keys, with all below it; may be repeated")
	f.BoolVar(&options.AllowHost, "allow-host", false, "let jobs run programs on this machine, and read its files and variables")
	f.DurationVar(&options.Drain, "drain", 10*time.Minute, "how long a drain may take, before its episodes move to other workers")
	return cmd
}

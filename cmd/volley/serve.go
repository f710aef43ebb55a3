package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/httpguard"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/runner/cluster"
	"github.com/volley/volley/runner/serve"
)

func newServe(console *ui.Console) *cobra.Command {
	var address, variable string
	var workers cluster.Config
	options := serve.Options{Options: runner.Options{Log: console.Log, Pull: console.PullProgress}}
	cmd := &cobra.Command{
		Use:   "serve [JOB]",
		Short: "Serve a job's rollouts to a trainer",
		Long: `Run groups of episodes as a trainer asks for them over HTTP, or let it play them over OpenEnv's protocol.
All of them also go to a run folder. /openapi.yaml describes the routes.`,
		Example: `  volley serve rl.yaml --listen 127.0.0.1:8400
  curl -d '{"task_id": "t1", "samples": 8}' http://127.0.0.1:8400/v1/groups`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := loadJob(cmd, args)
			guard, guardErr := httpguard.FromEnv(variable, cmd.Flag("token-env").Changed)
			if err = cmp.Or(err, guardErr); err != nil {
				return err
			}
			listener, err := guard.Listen(address, variable)
			if err != nil {
				return err
			}
			defer listener.Close()
			if job.Name += "-serve"; !cmd.Flag("warm").Changed {
				options.Warm = min(job.Concurrency, 32)
			}
			if workers.Address+workers.Store != "" {
				c, err := connect(cmd, workers)
				if err != nil {
					return err
				}
				defer c.Close()
				options.Workers = c.Workers(job.Name)
			}
			options.Token, options.Ready = guard.Token, func(tasks int) {
				console.Close()
				console.Log(fmt.Sprintf("serving %s at http://%s, into %s", text.Count(tasks, "task"), listener.Addr(), options.Dir(job)))
			}
			summary, err := serve.Serve(cmd.Context(), job, listener, options)
			if summary != nil && summary.Planned > 0 {
				ui.Summary(cmd.OutOrStdout(), summary)
			}
			if errors.Is(err, context.Canceled) {
				return reported{err}
			}
			return err
		},
	}
	f := cmd.Flags()
	f.StringVar(&address, "listen", "127.0.0.1:8400", "the `ADDRESS`; any but loopback needs a token")
	f.StringVar(&variable, "token-env", "VOLLEY_TOKEN", "the `VARIABLE` with the token that requests must bear")
	f.IntVar(&options.Queue, "queue", 0, "let `N` episodes wait, and then answer 429 (default 4 times the concurrency)")
	f.IntVar(&options.Warm, "warm", 0, "keep `N` sandboxes started ahead (default: the concurrency, up to 32)")
	f.IntVar(&options.Continuous, "continuous", 0, "keep `N` groups ready or under way, for /v1/batch")
	f.Int64Var(&options.MaxStaleness, "max-staleness", 1, "drop those that are more than `N` policy versions old")
	f.BoolVar(&options.Normalise, "normalise", false, "divide advantages by their group's deviation")
	f.BoolVar(&options.DropEqual, "drop-equal", false, "give no rows for a group whose rewards are all equal")
	f.BoolVar(&options.AllowLocal, "allow-local", false, "take inline tasks and /ws even though the sandboxes have no isolation")
	f.StringVar(&options.Out, "out", "", "the run `FOLDER` (default runs/NAME-serve)")
	f.BoolVar(&options.Fresh, "fresh", false, "move an earlier run aside")
	f.StringVar(&options.Variant, "variant", "", "the `NAME` of the variant to serve, if the job has several")
	addJobFlags(cmd)
	addTemporalFlags(cmd, &workers)
	addStoreFlag(cmd, &workers)
	return cmd
}

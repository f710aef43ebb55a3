package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/runner/cluster"
)

func addTemporalFlags(cmd *cobra.Command, config *cluster.Config) {
	f := cmd.Flags()
	f.StringVar(&config.Address, "temporal", "", "the `HOST:PORT` of Temporal; its API key, if any, is in TEMPORAL_API_KEY")
	f.StringVar(&config.Namespace, "temporal-namespace", "default", "Temporal's `NAMESPACE`")
	f.StringVar(&config.Queue, "task-queue", "volley", "the `QUEUE` that workers and submitters share")
	f.BoolVar(&config.TLS, "tls", false, "speak TLS to Temporal, as an API key and each --tls flag also do")
	f.StringVar(&config.CA, "tls-ca", "", "the PEM `FILE` of the authority that signed Temporal's certificate")
	f.StringVar(&config.Cert, "tls-cert", "", "the PEM `FILE` of this side's certificate")
	f.StringVar(&config.Key, "tls-key", "", "the PEM `FILE` of its key")
	f.StringVar(&config.ServerName, "tls-server-name", "", "the `NAME` in Temporal's certificate, if not its host's")
}

func addStoreFlag(cmd *cobra.Command, config *cluster.Config) {
	cmd.Flags().StringVar(&config.Store, "store", "", "the `URL` of the store that workers share: file:///folder or s3://bucket/folder")
}

// connect needs each of --temporal and --store that the command has.
func connect(cmd *cobra.Command, config cluster.Config) (*cluster.Cluster, error) {
	for _, name := range []string{"temporal", "store"} {
		if flag := cmd.Flag(name); flag != nil && flag.Value.String() == "" {
			return nil, fmt.Errorf("--%s is missing: see `%s --help`", name, cmd.CommandPath())
		}
	}
	config.APIKey = os.Getenv("TEMPORAL_API_KEY")
	return cluster.Connect(cmd.Context(), config)
}

// submitFlags are those of run that hand a job to workers.
type submitFlags struct {
	cluster.Config
	batch, inFlight int
	detach          bool
	schedule        string
}

func (s *submitFlags) add(cmd *cobra.Command) {
	addTemporalFlags(cmd, &s.Config)
	addStoreFlag(cmd, &s.Config)
	f := cmd.Flags()
	f.BoolVar(&s.detach, "detach", false, "with --temporal: only submit; the command without it attaches")
	f.StringVar(&s.schedule, "schedule", "", "with --temporal: run the job at each time that `CRON` names, in UTC")
	f.IntVar(&s.batch, "batch", 0, "with --temporal: hand out `N` episodes at a time (default 1 to 50, by the run's size)")
	f.IntVar(&s.inFlight, "in-flight", 0, "with --temporal: keep `N` batches queued or running (default 1000)")
}

func (s *submitFlags) wanted() bool {
	return s.Address+s.Store+s.schedule != "" || s.detach || s.batch != 0 || s.inFlight != 0
}

func (s *submitFlags) submit(cmd *cobra.Command, console *ui.Console, job *runner.Job, options runner.Options, file string) error {
	c, err := connect(cmd, s.Config)
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, handing := cmd.Context(), cluster.Options{Options: options, Batch: s.batch, InFlight: s.inFlight}
	if s.schedule != "" {
		id, err := c.Schedule(ctx, job, s.schedule, handing)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), id)
			console.Log(fmt.Sprintf("scheduled; `%[1]s collect` brings each firing in, and `%[1]s cancel %s` ends them", program(), id))
		}
		return err
	}
	handing.Progress = nil
	id, err := c.Submit(ctx, job, handing)
	if err != nil {
		return err
	}
	if s.detach {
		fmt.Fprintln(cmd.OutOrStdout(), id)
		return nil
	}
	options.Out = options.Dir(job)
	summary, err := c.Follow(ctx, options)
	if errors.Is(err, context.Canceled) {
		console.Log(fmt.Sprintf("the workers go on; the same command attaches again%s, and `%s cancel %s` stops them", unlessFresh(options), program(), ui.Word(options.Out)))
		return reported{err}
	}
	return sayHowItWent(cmd, console, summary, err, options, file)
}

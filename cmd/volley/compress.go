package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/outfile"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

func newCompress(console *ui.Console) *cobra.Command {
	var flags exportFlags
	var options runner.CompressOptions
	cmd := &cobra.Command{
		Use:   "compress RUN --max-tokens N",
		Short: "Write training rows that fit a budget of tokens",
		Long: `Write training rows as export does. In a row that is too long, a model's summary takes the place
of whole turns from the middle. The system and user messages and the first and last turns stay.
A row that cannot be made to fit is set aside, and listed with its reason beside the output.`,
		Example: `  volley compress runs/humaneval --max-tokens 8000 --out train.jsonl
  volley compress runs/humaneval --max-tokens 4000 --model qwen3-8b --base-url http://localhost:8000/v1 --out train.jsonl`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			aside := outfile.NewSidecar(flags.out, "set-aside", console.Log)
			flags.Compress, flags.SetAside = &options, func(row runner.SetAside) error { return aside.Add(row) }
			err := flags.export(cmd, args[0], console)
			return cmp.Or(aside.Close(exitCode(err) == 0 || exitCode(err) == exitUnfinished), err)
		},
	}
	cmd.Flags().IntVar(&options.MaxTokens, "max-tokens", 0, "the budget of one row, with its tools, in `N` o200k tokens")
	flags.add(cmd)
	cmd.Flags().StringVar(&options.Model, "model", "", "the `NAME` of the model that writes summaries (default: the run's own)")
	cmd.Flags().StringVar(&options.Provider, "provider", "", "a `PRESET` for that model's URL and key")
	cmd.Flags().StringVar(&options.BaseURL, "base-url", "", "that model's `URL`")
	cmd.Flags().StringVar(&options.APIKeyEnv, "api-key-env", "", "the `VARIABLE` that holds its key")
	cmd.Flags().IntVar(&options.SummaryTokens, "summary-tokens", 500, "the most that one summary may take")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 5*time.Minute, "how long to wait for one summary")
	cmd.Flags().IntVar(&options.Concurrency, "concurrency", 16, "how many rows to work on at once")
	return cmd
}

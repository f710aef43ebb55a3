// Command volley runs agents on datasets in sandboxes, scores what they did, and
// turns it into training samples.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	_ "github.com/volley/volley/cmd/volley/internal/headroom"
	"github.com/volley/volley/env/namespace"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

// The exit codes, which scripts rely on.
const (
	exitGate        = 1
	exitBadInput    = 2
	exitUnfinished  = 3
	exitInterrupted = 130
)

func main() {
	namespace.Main()
	console := ui.NewConsole(os.Stderr)
	err := newRoot(console).ExecuteContext(interruptible(console))
	console.Close()
	if err != nil && !errors.As(err, new(reported)) {
		fmt.Fprintln(os.Stderr, "volley:", text.Printable(err.Error()))
	}
	os.Exit(exitCode(err))
}

// reported is an error that a command has shown already.
type reported struct{ error }

func (r reported) Unwrap() error { return r.error }

func exitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, runner.ErrUnfinished), errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return exitUnfinished
	case errors.Is(err, runner.ErrGate):
		return exitGate
	}
	return exitBadInput
}

// interruptible returns a context that the first Ctrl-C ends. The second exits at
// once, which is safe: sandboxes end with this process, and the run folder survives a kill.
func interruptible(console *ui.Console) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		console.Log("stopping, once what is on its way has been kept. Ctrl-C again stops at once")
		<-signals
		os.Exit(exitInterrupted)
	}()
	return ctx
}

func newRoot(console *ui.Console) *cobra.Command {
	root := &cobra.Command{
		Use:   "volley",
		Short: "Run agents on a dataset in sandboxes, score them, and make training samples",
		Example: `  volley init quickstart && volley run quickstart.yaml
  volley run --dataset tasks.jsonl --model qwen3-8b --base-url http://localhost:8000/v1`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		newRun(console), newInit(), newDoctor(), newCheck(console), newScore(console), newReplay(console), newServe(console),
		newReport(), newCompare(), newShow(), newView(console), newImport(console), newExport(console), newCompress(console),
		newHarvest(console), newWorker(console), newCancel(console), newCollect(console), newMerge(console), newHermes(console), newSchema(),
	)
	addCompletion(root)
	return root
}

// arguments checks that a command has from least to most of them.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %s, and the usage is: %s", text.Count(len(args), "argument"), cmd.UseLine())
		}
		return nil
	}
}

func oneOf(flag, value string, choices ...string) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("%s cannot be %q: %s", flag, value, text.Suggest(value, choices))
	}
	return nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return "devel"
}

// program is how the user starts volley, for the commands that it suggests.
func program() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/volley"
	}
	return ui.Word(os.Args[0])
}

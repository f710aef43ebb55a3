// Command bench times volley beside what it must beat, and fails if a target is missed.
// Its arguments name the benchmarks to run; with none it runs them all. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
)

type benchmark struct {
	name string
	run  func() error
}

func main() {
	volley := flag.String("volley", "bin/volley", "the binary to time")
	image := flag.String("image", "volley-test:debian", "an image with bash")
	rounds := flag.Int("rounds", 5, "how often to run each way")
	peer := flag.String("peer", "", "a shell `command` that does W1 with another runner, given $W1_BASE_URL and $W1_IMAGE")
	flag.Parse()
	ctx, host := context.Background(), os.Getenv("VOLLEY_TEST_DOCKER")
	var err error
	if flag.Arg(0) == bareCommand {
		err = bareClient(flag.Args()[1:])
	} else {
		err = runNamed(flag.Args(), []benchmark{
			{"w1", func() error { return w1(ctx, *volley, host, *image, *peer, *rounds) }},
			{"w2", func() error { return w2(ctx, *volley, *rounds) }},
			{"w3", func() error { return w3(ctx, *volley, *rounds) }},
			{"help", func() error { return help(ctx, *volley) }},
			{"flight", func() error { return flight(ctx, *volley) }},
			{"rows", func() error { return rows(ctx, *volley) }},
			{"growth", func() error { return growth(ctx, *volley) }},
			{"pacing", func() error { return pacing(ctx, *volley) }},
			{"report", func() error { return report(ctx, *volley) }},
			{"view", func() error { return view(ctx, *volley) }},
			{"compress", func() error { return compress(ctx, *volley) }},
			{"serve", func() error { return serve(ctx, *volley, host, *image, *rounds) }},
			{"flood", func() error { return flood(ctx, *volley) }},
			{"cluster", func() error { return cluster(ctx, *volley) }},
		})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runNamed(wanted []string, all []benchmark) (err error) {
	var names []string
	for _, b := range all {
		names = append(names, b.name)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no benchmark %q: choose among %v", name, names)
		}
	}
	for _, b := range all {
		if len(wanted) == 0 || slices.Contains(wanted, b.name) {
			err = errors.Join(err, inScratch(b.run))
		}
	}
	return err
}

// inScratch gives a benchmark a temporary folder of its own.
func inScratch(run func() error) error {
	usual := os.TempDir()
	scratch, err := os.MkdirTemp(usual, "volley-bench-")
	if err != nil {
		return err
	}
	return errors.Join(os.Setenv("TMPDIR", scratch), run(), os.Setenv("TMPDIR", usual), os.RemoveAll(scratch))
}

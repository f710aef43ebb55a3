package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/internal/tokens"
	"github.com/volley/volley/trajectory"
)

// compress times the whole command beside tokenising its input once, from memory and on as many cores.
func compress(ctx context.Context, binary string) error {
	const few, many, budget = 200, 2000, "5000"
	fmt.Printf("Compress: %d and %d episodes of about 20 KB, to %s tokens, with no summaries\n", few, many, budget)
	dir, err := os.MkdirTemp("", "volley-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	small, large := filepath.Join(dir, "small"), filepath.Join(dir, "large")
	if err := cmp.Or(madeUpRun(small, few, 10), madeUpRun(large, many, 10)); err != nil {
		return err
	}
	floor, err := tokenising(ctx, large)
	if err != nil {
		return err
	}
	var peaks [2]float64
	of := func(name string, peak *float64, run string) way {
		return command(name, peak, binary, "compress", run, "--max-tokens", budget, "--strategy", "cut", "--out", filepath.Join(dir, "rows.jsonl"))
	}
	var cpu [2]time.Duration
	times, err := race(ctx, 3, metered(floor, &cpu[0]), of("a tenth of them", &peaks[0], small), metered(of("volley compress", &peaks[1], large), &cpu[1]))
	if err != nil {
		return err
	}
	data, err := os.ReadFile(filepath.Join(dir, "rows.manifest.json"))
	if err != nil {
		return err
	}
	fmt.Printf("  %s rows, of which %s were over; peaks of %.0f and %.0f MB\n",
		gjson.GetBytes(data, "counts.rows"), gjson.GetBytes(data, "compression.over_budget"), peaks[0], peaks[1])
	fmt.Printf("  processor time in all rounds: %.1f s, over %.1f s for tokenising: %.2f\n", cpu[1].Seconds(), cpu[0].Seconds(), cpu[1].Seconds()/cpu[0].Seconds())
	return errors.Join(
		atMost("time over tokenising", times[2].median()/times[0].median(), 1.5),
		atMost("ten times the rows, memory", peaks[1]/peaks[0], 1.25),
	)
}

// metered adds to total the processor time that a way takes, here and in the programs that it runs. Other work on the machine moves that less than the clock.
func metered(w way, total *time.Duration) way {
	used := func() (sum time.Duration) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			_ = syscall.Getrusage(who, &usage) // it fails only on bad arguments
			sum += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		return sum
	}
	return way{w.name, func(ctx context.Context) error {
		before := used()
		defer func() { *total += used() - before }()
		return w.run(ctx)
	}}
}

func tokenising(ctx context.Context, run string) (way, error) {
	tokenizer, err := tokens.Load(ctx, "", tokens.Options{})
	folder, openErr := trajectory.Open(run)
	if err = cmp.Or(err, openErr); err != nil {
		return way{}, err
	}
	var texts []string
	for record, err := range folder.Records() {
		if err != nil {
			return way{}, err
		}
		for _, m := range record.Messages {
			texts = append(texts, m.Content, m.Reasoning)
			for _, call := range m.ToolCalls {
				texts = append(texts, call.Function.Arguments)
			}
		}
	}
	return way{"tokenising once", func(context.Context) error {
		var workers errgroup.Group
		for first, cores := 0, runtime.GOMAXPROCS(0); first < cores; first++ {
			workers.Go(func() error {
				for _, text := range texts[first*len(texts)/cores : (first+1)*len(texts)/cores] {
					tokenizer.Encode(text)
				}
				return nil
			})
		}
		return workers.Wait()
	}}, nil
}

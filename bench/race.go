package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// way is one of the things that a benchmark compares.
type way struct {
	name string
	run  func(context.Context) error
}

// laps is the seconds that a way took in each round.
type laps []float64

func (l laps) median() float64 { return slices.Sorted(slices.Values(l))[len(l)/2] }

// over returns the median of the ratios within each round.
func (l laps) over(other laps) float64 {
	ratios := make(laps, len(l))
	for i := range l {
		ratios[i] = l[i] / other[i]
	}
	return ratios.median()
}

// race runs the ways in turn, round after round, so that a drift in the machine's
// speed reaches them all. It prints their times.
func race(ctx context.Context, rounds int, ways ...way) ([]laps, error) {
	seconds := make([]laps, len(ways))
	for range rounds {
		for i, w := range ways {
			start := time.Now()
			if err := w.run(ctx); err != nil {
				return nil, fmt.Errorf("%s: %w", w.name, err)
			}
			seconds[i] = append(seconds[i], time.Since(start).Seconds())
		}
	}
	for i, w := range ways {
		fmt.Printf("  %-20s %6.2f s   rounds: %.2f\n", w.name, seconds[i].median(), seconds[i])
	}
	return seconds, nil
}

// target prints a figure, and fails if it is not as good as it must be.
func target(what string, figure float64, met bool, goal string) error {
	fmt.Printf("  %s: %.2f (target: %s)\n", what, figure, goal)
	if !met {
		return fmt.Errorf("missed a target: %s is %.2f, and must be %s", what, figure, goal)
	}
	return nil
}

func atMost(what string, figure, most float64) error {
	return target(what, figure, figure <= most, fmt.Sprint("at most ", most))
}

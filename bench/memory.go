package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/volley/volley/internal/fakeapi"
)

// flight shows what an episode costs while it waits. No call is answered until all have come.
func flight(ctx context.Context, binary string) error {
	const n = 10_000
	fmt.Printf("In flight: %d episodes at once, with no sandbox\n", n)
	var come atomic.Int64
	all := make(chan struct{})
	server := fakeapi.Start(func(ctx context.Context, _ fakeapi.Request) fakeapi.Reply {
		if come.Add(1) == n {
			close(all)
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
		return fakeapi.Say("done")
	})
	defer server.Close()
	peak, err := runVolley(ctx, binary, server, n, nil, questions(n)...)
	if err != nil {
		return err
	}
	return atMost("peak, in MB", megabytes(peak), 1000)
}

// rows shows that a run holds no transcript once it is written: each is larger than the target.
func rows(ctx context.Context, binary string) error {
	const few, many = 100_000, 1_000_000
	fmt.Printf("Rows: %d and %d single-turn episodes with 1 KB of reasoning each, 64 at a time\n", few, many)
	server := fakeapi.Start(func(context.Context, fakeapi.Request) fakeapi.Reply {
		return fakeapi.Reply{Reasoning: letters(1000), Content: "done", Piece: 1000}
	})
	defer server.Close()
	var peaks []float64
	for _, n := range []int{few, many} {
		peak, err := runVolley(ctx, binary, server, n, nil, questions(64)...)
		if err != nil {
			return err
		}
		peaks = append(peaks, megabytes(peak))
		fmt.Printf("  %7d episodes: peak of %.0f MB\n", n, megabytes(peak))
	}
	return atMost("bytes for each further row", (peaks[1]-peaks[0])*1e6/(many-few), 300)
}

func megabytes(kib int64) float64 { return float64(kib) * 1024 / 1e6 }

func letters(n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = 'a' + byte(rand.N(26))
	}
	return string(text)
}

package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/volley/volley/internal/fakeapi"
)

// memory shows that a run holds no transcript once it is written.
func memory(ctx context.Context, binary string) error {
	const few, many = 5000, 50_000
	fmt.Printf("Memory: %d and %d single-turn episodes with 8 KB of reasoning each, 32 at a time\n", few, many)
	server := fakeapi.Start(func(context.Context, fakeapi.Request) fakeapi.Reply {
		reasoning := make([]byte, 8000)
		for i := range reasoning {
			reasoning[i] = 'a' + byte(rand.N(26))
		}
		return fakeapi.Reply{Reasoning: string(reasoning), Content: "done"}
	})
	defer server.Close()
	var peaks []float64
	for _, n := range []int{few, many} {
		peak, err := runVolley(ctx, binary, server, n, nil, "--set", "agent.toolsets=[]")
		if err != nil {
			return err
		}
		peaks = append(peaks, float64(peak))
		fmt.Printf("  %6d episodes: peak of %d MB\n", n, peak/1000)
	}
	ratio := peaks[1] / peaks[0]
	return target("ten times the episodes, memory", ratio, ratio <= 1.5, "at most 1.5")
}

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/volley/volley/internal/fakeapi"
)

// growth shows that ten times the work takes at most about ten times the time.
func growth(ctx context.Context, binary string) (problems error) {
	tools := []string{"--sandbox", "namespace", "--set", "agent.max_turns=10000", "--set", "agent.max_repeats=0"}
	for _, load := range []struct {
		what   string
		size   int
		rows   func(size int) int
		flags  []string
		answer func(size int, r fakeapi.Request) fakeapi.Reply
	}{
		{"rows", 5000, func(size int) int { return size }, questions(64), func(int, fakeapi.Request) fakeapi.Reply { return fakeapi.Say("done") }},
		{"turns", 30, one, tools, func(size int, r fakeapi.Request) fakeapi.Reply {
			if r.Turn() < size {
				return fakeapi.Run(fmt.Sprint("echo ", r.Turn()))
			}
			return fakeapi.Say("done")
		}},
		{"bytes of a reply", 1 << 20, one, questions(1), func(size int, _ fakeapi.Request) fakeapi.Reply {
			return fakeapi.Reply{Reasoning: letters(size), Content: "done", Piece: 16}
		}},
		{"bytes of a command's output", 50 << 20, one, tools, func(size int, r fakeapi.Request) fakeapi.Reply {
			if r.Turn() == 0 {
				return fakeapi.Run(fmt.Sprint("yes | head -c ", size))
			}
			return fakeapi.Say("done")
		}},
	} {
		fmt.Printf("Growth: %s\n", load.what)
		var ways []way
		for _, size := range []int{load.size, 10 * load.size} {
			server := fakeapi.Start(func(_ context.Context, r fakeapi.Request) fakeapi.Reply { return load.answer(size, r) })
			defer server.Close()
			ways = append(ways, volleyWay(fmt.Sprint(size), binary, server, load.rows(size), nil, load.flags...))
		}
		seconds, err := race(ctx, 3, ways...)
		if err != nil {
			return err
		}
		problems = errors.Join(problems, atMost("ten times the "+load.what+", time", seconds[1].over(seconds[0]), 11))
	}
	return problems
}

func one(int) int { return 1 }

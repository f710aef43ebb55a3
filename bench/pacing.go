package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/volley/volley/internal/fakeapi"
)

// pacing shows that a run finds a server's limit, and keeps close under it.
func pacing(ctx context.Context, binary string) error {
	const places, workers, calls, latency = 20, 200, 20_000, 50 * time.Millisecond
	fmt.Printf("Pacing: %d workers make %d calls of %v to a server with %d places\n", workers, calls, latency, places)
	var problems []error
	for _, header := range [][]string{nil, {"Retry-After", "1"}} {
		var mu sync.Mutex
		var first, last time.Time
		var busy time.Duration
		inside := make(chan struct{}, places)
		server := fakeapi.Start(func(context.Context, fakeapi.Request) fakeapi.Reply {
			select {
			case inside <- struct{}{}:
			default:
				return fakeapi.Fail(429, `{"error":{"code":"rate_limit_exceeded"}}`, header...)
			}
			start := time.Now()
			time.Sleep(latency)
			<-inside
			mu.Lock()
			defer mu.Unlock()
			if last, busy = time.Now(), busy+time.Since(start); first.IsZero() {
				first = start
			}
			return fakeapi.Say("done")
		})
		_, err := runVolley(ctx, binary, server, calls, nil, questions(workers)...)
		if server.Close(); err != nil {
			return err
		}
		refused, use := 100*float64(server.Requests()-calls)/float64(server.Requests()), 100*float64(busy)/float64(places*last.Sub(first))
		fmt.Printf("  with the headers %q:\n", header)
		problems = append(problems, target("percent refused", refused, refused < 5, "under 5"), target("percent busy", use, use >= 80, "at least 80"))
	}
	return errors.Join(problems...)
}

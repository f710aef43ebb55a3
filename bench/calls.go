package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/internal/fakeapi"
)

// w2 shows what an episode costs when it is one call to a model that answers at once.
func w2(ctx context.Context, binary string, rounds int) error {
	const n, atOnce = 20_000, 64
	fmt.Printf("W2: %d single-turn episodes with no sandbox, %d at a time\n", n, atOnce)
	seconds, err := raceCalls(ctx, binary, rounds, n, atOnce, 0)
	if err != nil {
		return err
	}
	return atMost("volley over the bare client", seconds[1].over(seconds[0]), 4)
}

// w3 shows whether a slow model is all that many episodes wait for.
func w3(ctx context.Context, binary string, rounds int) error {
	const n, atOnce, latency = 1000, 500, 2 * time.Second
	fmt.Printf("W3: %d single-turn episodes of %v, %d at a time\n", n, latency, atOnce)
	seconds, err := raceCalls(ctx, binary, rounds, n, atOnce, latency)
	if err != nil {
		return err
	}
	return atMost("volley over the ideal", seconds[1].median()/(n/atOnce*latency.Seconds()), 1.1)
}

// raceCalls times a bare client, and then volley. Each is a process of its own.
func raceCalls(ctx context.Context, binary string, rounds, n, atOnce int, latency time.Duration) ([]laps, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	server := fakeapi.Start(func(context.Context, fakeapi.Request) fakeapi.Reply {
		time.Sleep(latency)
		return fakeapi.Say("done")
	})
	defer server.Close()
	bare := way{"bare client", func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, self, bareCommand, server.URL, fmt.Sprint(n), fmt.Sprint(atOnce))
		cmd.Stderr = os.Stderr
		return cmd.Run()
	}}
	return race(ctx, rounds, bare, volleyWay("volley", binary, server, n, nil, questions(atOnce)...))
}

// bareCommand makes this program the bare client.
const bareCommand = "bare-client"

// bareClient takes a URL, a number of calls and how many to make at once. It reads each reply, and neither parses nor keeps it.
func bareClient(args []string) error {
	var url string
	var calls, atOnce int64
	if _, err := fmt.Sscan(strings.Join(args, " "), &url, &calls, &atOnce); err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: int(atOnce)}}
	call := func(i int64) error {
		body := fmt.Sprintf(`{"model":"fake","stream":true,"messages":[{"role":"user","content":"task %d"}]}`, i)
		response, err := client.Post(url+"/chat/completions", "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if reply, err := io.ReadAll(response.Body); err != nil || !bytes.Contains(reply, []byte("done")) {
			return errors.Join(fmt.Errorf("the reply is %q", reply), err)
		}
		return nil
	}
	var made atomic.Int64
	var workers errgroup.Group
	for range atOnce {
		workers.Go(func() (err error) {
			for i := made.Add(1); i <= calls && err == nil; i = made.Add(1) {
				err = call(i)
			}
			return err
		})
	}
	return workers.Wait()
}

// help shows what it costs to start.
func help(ctx context.Context, binary string) error {
	fmt.Println("Start-up: `volley --help`, by the median of 41")
	var ms laps
	for range 41 {
		start := time.Now()
		if err := exec.CommandContext(ctx, binary, "--help").Run(); err != nil {
			return err
		}
		ms = append(ms, 1000*time.Since(start).Seconds())
	}
	return atMost("milliseconds", ms.median(), 50)
}

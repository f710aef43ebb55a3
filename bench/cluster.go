package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/volley/volley/internal/fakeapi"
)

// cluster shows that workers add up, while the model is what they wait for. It needs temporal on PATH.
func cluster(ctx context.Context, binary string) error {
	const episodes, places, latency = 96, 4, 3 * time.Second
	fmt.Printf("Cluster: %d episodes of one call of %v, on workers with %d places each\n", episodes, latency, places)
	dir, err := os.MkdirTemp("", "volley-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(free.Addr().String())
	_ = free.Close()
	var started []*exec.Cmd
	defer func() {
		for _, cmd := range started {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}()
	start := func(program string, args ...string) error {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir}
		err := cmd.Start()
		if err == nil {
			started = append(started, cmd)
		}
		return err
	}
	if err := start("temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port); err != nil {
		return err
	}
	for try := 0; exec.CommandContext(ctx, "temporal", "workflow", "count", "--address", "127.0.0.1:"+port).Run() != nil; try++ {
		if time.Sleep(time.Second); try == 60 {
			return fmt.Errorf("nothing answers on port %s", port)
		}
	}
	server := fakeapi.Start(func(context.Context, fakeapi.Request) fakeapi.Reply {
		time.Sleep(latency)
		return fakeapi.Say("done")
	})
	defer server.Close()
	var ways []way
	for _, workers := range []int{4, 1} {
		flags := []string{"--temporal", "127.0.0.1:" + port, "--store", "file://" + dir + "/store", "--task-queue", fmt.Sprint(workers)}
		for range workers {
			if err := start(binary, append([]string{"worker", "--concurrency", fmt.Sprint(places)}, flags...)...); err != nil {
				return err
			}
		}
		ways = append(ways, way{fmt.Sprint("workers: ", workers), func(ctx context.Context) error {
			_, err := runVolley(ctx, binary, server, episodes, nil, append(flags, "--set", "agent.toolsets=[]")...)
			return err
		}})
	}
	seconds, err := race(ctx, 1, ways...)
	if err != nil {
		return err
	}
	faster := seconds[1].over(seconds[0])
	return target("four workers over one", faster, faster >= 3.5, "at least 3.5")
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/internal/fakeapi"
)

const (
	episodes = 40
	commands = 20
	atOnce   = 8
)

func w1(ctx context.Context, binary, host, image, peer string, rounds int) error {
	if host == "" {
		return errors.New("set VOLLEY_TEST_DOCKER to the engine to load, as `.ci/services env` does")
	}
	fmt.Printf("W1: %d episodes of %d `echo hi` calls, a sandbox each, %d at a time\n", episodes, commands, atOnce)
	engine, err := client.NewClientWithOpts(client.WithHost(host), client.WithAPIVersionNegotiation())
	if err != nil {
		return err
	}
	defer engine.Close()
	server := fakeapi.Start(func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		switch {
		case r.Turn() > 0 && !strings.Contains(r.Last(), `hi\n","exit_code":0`) && !strings.Contains(r.Last(), "hi\n"):
			return fakeapi.Say("a command went wrong")
		case r.Turn() < commands: // each runner's first tool is its shell
			return fakeapi.Call(r.Tools[0].Function.Name, `{"command":"echo hi"}`)
		}
		return fakeapi.Say("done")
	})
	defer server.Close()

	env, flags := []string{"DOCKER_HOST=" + host}, []string{"--concurrency", fmt.Sprint(atOnce), "--sandbox"}
	ways := []way{
		{"floor", each(containers{engine, image}.floor)},
		volleyWay("volley on Docker", binary, server, episodes, env, slices.Concat(flags, []string{"docker", "--image", image})...),
		volleyWay("volley on namespace", binary, server, episodes, env, slices.Concat(flags, []string{"namespace"})...),
	}
	if peer != "" {
		ways = append(ways, peerWay(peer, server, append(env, "W1_IMAGE="+image)))
	}
	seconds, err := race(ctx, rounds, ways...)
	if err != nil {
		return err
	}
	err = errors.Join(
		atMost("Docker over the floor", seconds[1].over(seconds[0]), 1.7),
		atMost("namespace over the floor", seconds[2].over(seconds[0]), 1.1),
	)
	if peer != "" {
		faster := seconds[3].over(seconds[1])
		err = errors.Join(err, target("the peer over Docker", faster, faster >= 7, "at least 7"))
	}
	return err
}

// peerWay runs another runner, and sees that it made the calls.
func peerWay(command string, server *fakeapi.Server, env []string) way {
	return way{"peer", func(ctx context.Context) error {
		before, cmd := server.Requests(), exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Env = slices.Concat(os.Environ(), env, []string{"W1_BASE_URL=" + server.URL})
		output, err := cmd.CombinedOutput()
		if calls := server.Requests() - before; err != nil || calls < episodes*commands {
			return errors.Join(fmt.Errorf("it made %d calls:\n%s", calls, output), err)
		}
		return nil
	}}
}

func each(episode func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		var group errgroup.Group
		group.SetLimit(atOnce)
		for range episodes {
			group.Go(func() error { return episode(ctx) })
		}
		return group.Wait()
	}
}

// containers does W1's work with the engine alone: no model, no record.
type containers struct {
	engine *client.Client
	image  string
}

// floor runs the commands inside a container, with nobody listening.
func (c containers) floor(ctx context.Context) error {
	script := fmt.Sprintf(`i=0; while [ $i -lt %d ]; do bash -c 'echo hi' || exit; i=$((i + 1)); done`, commands)
	created, err := c.engine.ContainerCreate(ctx,
		&container.Config{Image: c.image, Entrypoint: []string{"/bin/sh", "-c", script}, NetworkDisabled: true},
		&container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return err
	}
	if err = c.engine.ContainerStart(ctx, created.ID, container.StartOptions{}); err == nil {
		ended, failed := c.engine.ContainerWait(ctx, created.ID, container.WaitConditionNotRunning)
		select {
		case err = <-failed:
		case end := <-ended:
			if end.StatusCode != 0 {
				err = fmt.Errorf("exit %d", end.StatusCode)
			}
		}
	}
	return errors.Join(err, c.engine.ContainerRemove(ctx, created.ID, container.RemoveOptions{Force: true}))
}

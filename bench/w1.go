package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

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

func w1(ctx context.Context, binary, host, image string, rounds int) error {
	if host == "" {
		return errors.New("set VOLLEY_TEST_DOCKER to the engine to load, as `.ci/services env` does")
	}
	fmt.Printf("W1: %d episodes of %d `echo hi` calls, a container each, %d at a time\n", episodes, commands, atOnce)
	engine, err := client.NewClientWithOpts(client.WithHost(host), client.WithAPIVersionNegotiation())
	if err != nil {
		return err
	}
	defer engine.Close()
	server := fakeapi.Start(func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		switch {
		case r.Turn() > 0 && r.Last() != `{"output":"hi\n","exit_code":0}`:
			return fakeapi.Say("a command went wrong")
		case r.Turn() < commands:
			return fakeapi.Run("echo hi")
		}
		return fakeapi.Say("done")
	})
	defer server.Close()

	c := containers{engine, image}
	medians, err := race(ctx, rounds,
		way{"floor", each(c.floor)},
		way{"volley", func(ctx context.Context) error {
			_, err := runVolley(ctx, binary, server, episodes, []string{"DOCKER_HOST=" + host},
				"--sandbox", "docker", "--image", image, "--concurrency", fmt.Sprint(atOnce))
			return err
		}},
		way{"exec per command", each(c.execs)},
	)
	if err != nil {
		return err
	}
	overFloor, faster := medians[1]/medians[0], medians[2]/medians[1]
	return errors.Join(
		target("volley over the floor", overFloor, overFloor <= 2, "at most 2"),
		target("exec over volley", faster, faster >= 3, "at least 3"),
	)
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

func (c containers) with(ctx context.Context, script string, work func(id string) error) error {
	created, err := c.engine.ContainerCreate(ctx,
		&container.Config{Image: c.image, Entrypoint: []string{"/bin/sh", "-c", script}, NetworkDisabled: true},
		&container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return err
	}
	if err = c.engine.ContainerStart(ctx, created.ID, container.StartOptions{}); err == nil {
		err = work(created.ID)
	}
	return errors.Join(err, c.engine.ContainerRemove(ctx, created.ID, container.RemoveOptions{Force: true}))
}

// floor runs the commands inside the container, with nobody listening.
func (c containers) floor(ctx context.Context) error {
	script := fmt.Sprintf(`i=0; while [ $i -lt %d ]; do bash -c 'echo hi' || exit; i=$((i + 1)); done`, commands)
	return c.with(ctx, script, func(id string) error {
		ended, failed := c.engine.ContainerWait(ctx, id, container.WaitConditionNotRunning)
		select {
		case err := <-failed:
			return err
		case end := <-ended:
			if end.StatusCode != 0 {
				return fmt.Errorf("exit %d", end.StatusCode)
			}
			return nil
		}
	})
}

// execs gets each command's output and exit code as most runners do.
func (c containers) execs(ctx context.Context) error {
	return c.with(ctx, "exec sleep 600", func(id string) error {
		for range commands {
			created, err := c.engine.ContainerExecCreate(ctx, id, container.ExecOptions{Cmd: []string{"bash", "-c", "echo hi"}, AttachStdout: true, AttachStderr: true})
			if err != nil {
				return err
			}
			attached, err := c.engine.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
			if err != nil {
				return err
			}
			output, _ := io.ReadAll(attached.Reader)
			attached.Close()
			if state, err := c.engine.ContainerExecInspect(ctx, created.ID); err != nil || state.ExitCode != 0 || !bytes.HasSuffix(output, []byte("hi\n")) {
				return errors.Join(fmt.Errorf("exit %d, %q", state.ExitCode, output), err)
			}
		}
		return nil
	})
}

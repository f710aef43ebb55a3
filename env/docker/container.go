package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"

	"github.com/volley/volley/env"
)

const (
	hosts     = "127.0.0.1 localhost " + env.Hostname + "\n::1 localhost\n"
	cpuPeriod = 100_000
)

// Start implements [env.Backend].
func (e *Engine) Start(ctx context.Context, spec env.Spec) (env.Instance, error) {
	image, err := e.image(ctx, spec.Image)
	if err != nil {
		return nil, err
	}
	s := &sandbox{engine: e, layout: env.Layout{Scratch: env.Scratch, ImageID: image.id, Isolated: true}}
	s.layout.Workdir = cmp.Or(spec.Workdir, strings.TrimRight(image.workdir, "/"), env.DefaultWorkdir)

	// Giving up half way would leave a container whose id nobody knows.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	created, err := e.client.ContainerCreate(ctx, e.containerConfig(spec, s.layout), hostConfig(spec), nil, nil, "")
	if err != nil {
		return nil, fmt.Errorf("creating a container: %w", err)
	}
	s.id = created.ID
	if err := s.start(ctx, spec, image); err != nil {
		if s.stream != nil {
			_ = s.stream.Close()
		}
		if strings.Contains(err.Error(), `"/bin/sh"`) {
			err = fmt.Errorf("the image %q lacks /bin/sh: use an image that has a shell", spec.Image)
		}
		return nil, errors.Join(fmt.Errorf("starting a container: %w", err), e.remove(ctx, s.id))
	}
	return s, nil
}

func (e *Engine) containerConfig(spec env.Spec, layout env.Layout) *container.Config {
	return &container.Config{
		Image: layout.ImageID, Entrypoint: []string{"/bin/sh"}, WorkingDir: layout.Workdir,
		Env: spec.Env, Hostname: env.Hostname, Labels: map[string]string{ownerLabel: e.options.Owner},
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		// With StdinOnce the shell sees the end of its input when this process dies.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		// This halves the time to start, against network mode "none" alone.
		NetworkDisabled: !spec.Network,
	}
}

func hostConfig(spec env.Spec) *container.HostConfig {
	config := &container.HostConfig{
		AutoRemove: true, Runtime: spec.Runtime,
		Init:        new(false), // under an init, commands could kill the shell
		SecurityOpt: []string{"no-new-privileges"}, CapDrop: []string{"MKNOD", "NET_RAW"},
		LogConfig: container.LogConfig{Type: "none"},
		Tmpfs:     map[string]string{env.Scratch: fmt.Sprintf("mode=1777,size=%d", env.ScratchBytes)},
		Resources: container.Resources{Memory: spec.Memory, MemorySwap: spec.Memory, PidsLimit: &spec.Processes},
	}
	if spec.CPUs > 0 { // unlike NanoCPUs, a quota may exceed what the host has
		config.CPUPeriod, config.CPUQuota = cpuPeriod, int64(spec.CPUs*cpuPeriod)
	}
	if !spec.Network {
		config.NetworkMode = "none"
	}
	return config
}

type sandbox struct {
	engine *Engine
	id     string
	layout env.Layout
	stream *stream
}

func (s *sandbox) start(ctx context.Context, spec env.Spec, image image) error {
	client := s.engine.client
	user, _, _ := strings.Cut(image.user, ":")
	root := user == "" || user == "root" || user == "0"
	if !root {
		if err := s.prepareForUser(ctx, spec, image); err != nil {
			return err
		}
	}
	attached, err := client.ContainerAttach(ctx, s.id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return err
	}
	s.stream = &stream{Conn: attached.Conn, frames: attached.Reader}
	if err := client.ContainerStart(ctx, s.id, container.StartOptions{}); err != nil {
		return err
	}
	if root && !spec.Network { // NetworkDisabled leaves /etc/hosts empty
		_, err = fmt.Fprintf(s.stream, "printf %q >/etc/hosts\n", hosts)
	}
	return err
}

// prepareForUser uploads what only root could make from inside.
func (s *sandbox) prepareForUser(ctx context.Context, spec env.Spec, image image) error {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive) // in memory, it cannot fail
	if !spec.Network {
		_ = w.WriteHeader(&tar.Header{Name: "etc/hosts", Mode: 0o644, Size: int64(len(hosts))})
		_, _ = io.WriteString(w, hosts)
	}
	if dir := s.layout.Workdir; dir != image.workdir && dir != "/" {
		_ = w.WriteHeader(&tar.Header{Name: dir[1:] + "/", Typeflag: tar.TypeDir, Mode: 0o777})
	}
	_ = w.Close()
	return s.engine.client.CopyToContainer(ctx, s.id, "/", &archive, container.CopyToContainerOptions{})
}

func (s *sandbox) Layout() env.Layout { return s.layout }

func (s *sandbox) Shell(context.Context) (io.ReadWriteCloser, error) { return s.stream, nil }

// Remove lets the shell exit, which costs the engine less than a kill.
func (s *sandbox) Remove(ctx context.Context) error {
	_ = s.stream.Close()
	soon, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if s.engine.awaitRemoval(soon, s.id) == nil {
		return nil
	}
	return s.engine.remove(ctx, s.id)
}

func (e *Engine) remove(ctx context.Context, id string) error {
	err := e.client.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsConflict(err) { // it is being removed already
		err = e.awaitRemoval(ctx, id)
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("removing container %.12s: %w", id, err)
	}
	return nil
}

func (e *Engine) awaitRemoval(ctx context.Context, id string) error {
	removed, failed := e.client.ContainerWait(ctx, id, container.WaitConditionRemoved)
	select {
	case <-removed:
		return nil
	case err := <-failed:
		if errdefs.IsNotFound(err) {
			return nil
		}
		return err
	}
}

// Wrecked implements [env.Witness], from the engine's recent events. The doubtful
// cases go against the engine, so that they are retried and never scored.
func (s *sandbox) Wrecked(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	history, failed := s.engine.client.Events(ctx, events.ListOptions{
		Since: "1", Filters: filters.NewArgs(filters.Arg("container", s.id)),
	})
	outOfMemory := false
	for {
		select {
		case <-failed:
			return false
		case event := <-history:
			switch event.Action {
			case events.ActionKill:
				return false
			case events.ActionOOM:
				outOfMemory = true
			case events.ActionDie:
				// 0 is a lost stream, 137 a kill from outside, and 255 a lost engine.
				code, _ := strconv.Atoi(event.Actor.Attributes["exitCode"])
				return code == 137 && outOfMemory || code != 0 && code != 137 && code != 255
			}
		}
	}
}

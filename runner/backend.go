package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/env/command"
	"github.com/volley/volley/env/docker"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/env/namespace"
)

// chooseBackend settles the kind of sandbox, and proves it by starting one. A run
// that is being resumed keeps the kind that it had.
func (v *variant) chooseBackend(ctx context.Context, before string) error {
	if err := v.chooseKind(ctx, before); err != nil {
		return err
	}
	return v.checkRelay(ctx)
}

func (v *variant) chooseKind(ctx context.Context, before string) error {
	s := &v.job.Sandbox
	if err := s.checkPassEnv(); err != nil {
		return v.job.locate(err)
	}
	named := s.Image != "" || len(v.plan.images) > 0
	if s.Kind == sandboxAuto && before != "" && before != sandboxAuto && (before != sandboxLocal || v.script != nil) {
		if err := v.tryBackend(ctx, before, v.script != nil); err != nil {
			return fmt.Errorf("%w\nthe run was started with %s sandboxes: mend that, or start again with --fresh", err, before)
		}
		return nil
	}
	if own := v.options.Own.Backends[s.Kind]; own != nil {
		return v.tryOwnBackend(ctx, own)
	}
	if s.Kind != sandboxAuto {
		if named && s.Kind != sandboxDocker && s.Kind != sandboxCommand {
			v.log("warning: a %s sandbox has no image, and uses this machine's programs", s.Kind)
		}
		return v.tryBackend(ctx, s.Kind, false)
	}

	noDocker := v.tryBackend(ctx, sandboxDocker, v.script != nil)
	if noDocker == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if named {
		return fmt.Errorf("%w\nor use this machine's programs in place of the image, with --sandbox namespace", noDocker)
	}
	noNamespace := v.tryBackend(ctx, sandboxNamespace, false)
	switch {
	case noNamespace == nil:
		v.log("using namespace sandboxes, which limit no memory, CPU or processes (%s)", withoutCure(noDocker))
		return nil
	case v.script != nil:
		v.log("using local sandboxes, with no isolation, as the replies are scripted (%s; %s)", withoutCure(noDocker), withoutCure(noNamespace))
		return v.tryBackend(ctx, sandboxLocal, false)
	}
	return fmt.Errorf("no sandbox works here. The choices:\n  docker: %w\n  namespace: %w\n"+
		"  local: --sandbox local lets the model run commands on this machine, with no isolation", noDocker, noNamespace)
}

func withoutCure(err error) string {
	if i := strings.LastIndex(err.Error(), ": "); i > 0 {
		return err.Error()[:i]
	}
	return err.Error()
}

// tryBackend takes kind as the run's backend, if a sandbox of that kind works.
func (v *variant) tryBackend(ctx context.Context, kind string, noPull bool) (err error) {
	config, spec := v.job.Sandbox, v.spec("probe", &datasets.Needs{})
	var backend env.Backend
	var engine *docker.Engine
	switch kind {
	case sandboxDocker:
		if engine, err = v.connect(ctx, noPull); err != nil {
			return err
		}
		backend = engine
		if spec.Image, err = v.findImages(ctx, engine, &config); err != nil {
			return err
		}
	case sandboxNamespace:
		backend = namespace.Backend{}
	case sandboxCommand:
		if backend, spec.Image, err = v.commandBackend(&config); err != nil {
			return err
		}
	default:
		backend = local.Backend{}
	}
	if (kind == sandboxLocal || kind == sandboxCommand) && v.plan.outside != "" {
		return v.plan.tooConfined(kind)
	}
	if same := fmt.Sprint(kind, spec, config.Command); !v.probed[same] && (engine == nil || spec.Image != "") {
		probe, err := env.Start(ctx, backend, spec)
		if err != nil {
			return err
		}
		v.probed[same] = true
		v.removals.Go(probe.Close)
	}
	if config.Kind != sandboxAuto && kind != sandboxDocker {
		v.warnOfIgnoredKeys(kind)
	}
	config.Kind = kind
	v.job.Sandbox, v.backend, v.engine = config, backend, engine
	return nil
}

// tryOwnBackend is tryBackend for a program's own, which makes what it will of the image and the limits.
func (v *variant) tryOwnBackend(ctx context.Context, backend env.Backend) error {
	probe, err := env.Start(ctx, backend, v.spec("probe", &datasets.Needs{Image: cmp.Or(v.plan.images...)}))
	if err != nil {
		return err
	}
	v.backend = backend
	if v.removals.Go(probe.Close); !probe.Layout().Isolated && v.plan.outside != "" {
		return v.plan.tooConfined(v.job.Sandbox.Kind)
	}
	return nil
}

func (p *plan) tooConfined(kind string) error {
	return fmt.Errorf("%s, and a %s sandbox touches only its own folder: use --sandbox docker or namespace", p.outside, kind)
}

// commandBackend also returns an image to try it with.
func (v *variant) commandBackend(config *SandboxConfig) (env.Backend, string, error) {
	backend, err := command.New(*config.Command)
	if err != nil {
		return nil, "", v.job.locate(fmt.Errorf("sandbox.command.%w", err))
	}
	if named := config.Image != "" || len(v.plan.images) > 0; named && !config.Command.UsesImage() {
		v.log("warning: sandbox.command does not mention $VOLLEY_IMAGE, so the image may be ignored")
	} else if v.plan.defaultImage && config.Command.UsesImage() {
		config.Image = cmp.Or(config.Image, defaultImage)
	}
	images := append([]string{config.Image}, v.plan.images...)
	for _, image := range images {
		if err := command.CheckImage(image); err != nil {
			return nil, "", err
		}
	}
	return backend, cmp.Or(images...), nil
}

// connect returns the run's engine, which variants share so that an image is pulled or built once.
func (r *run) connect(ctx context.Context, noPull bool) (*docker.Engine, error) {
	if r.engines[noPull] == nil {
		building := func(dir string) { r.log("building %s", dir) }
		engine, err := docker.Connect(ctx, docker.Options{Owner: r.owner, NoPull: noPull, Progress: r.options.Pull, Building: building})
		if err != nil {
			return nil, err
		}
		r.engines[noPull] = engine
	}
	return r.engines[noPull], nil
}

func (v *variant) warnOfIgnoredKeys(kind string) {
	s, usual := &v.job.Sandbox, NewJob().Sandbox
	var ignored []string
	for key, set := range map[string]bool{
		"memory": s.Memory != nil && *s.Memory != defaultMemory, "cpus": s.CPUs != nil && *s.CPUs != defaultCPUs,
		"processes": s.Processes != usual.Processes,
		"runtime":   s.Runtime != "", "workdir": s.Workdir != "" && kind != sandboxNamespace,
	} {
		if set {
			ignored = append(ignored, "sandbox."+key)
		}
	}
	if slices.Sort(ignored); len(ignored) > 0 {
		v.log("warning: a %s sandbox cannot enforce %s", kind, strings.Join(ignored, ", "))
	}
}

// findImages sees that every image can be had, and pulls the first, which it returns. The
// others are pulled or built when an episode first needs them.
func (v *variant) findImages(ctx context.Context, engine *docker.Engine, config *SandboxConfig) (string, error) {
	var images, bases []string
	if v.plan.defaultImage {
		config.Image = cmp.Or(config.Image, defaultImage)
		images = []string{config.Image}
	}
	for _, image := range v.plan.images {
		if from := v.plan.bases[image]; from == nil {
			images = append(images, image)
		} else if !engine.HasImage(ctx, image) {
			bases = append(bases, from...)
		}
	}
	group, checking := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, image := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(images, bases)))) {
		group.Go(func() error { return engine.CheckImage(checking, image) })
	}
	if err := group.Wait(); err != nil || len(images) == 0 {
		return "", err
	}
	if v.dry && !engine.HasImage(ctx, images[0]) {
		v.log("the image will be pulled first")
		return "", nil
	}
	id, err := engine.Image(ctx, images[0])
	if err != nil || images[0] != config.Image {
		return images[0], err
	}
	if config.ImageDigest != "" && config.ImageDigest != id {
		return "", fmt.Errorf("the image %s is now %s, not sandbox.image_digest %s: restore it, or remove that key", config.Image, id, config.ImageDigest)
	}
	config.ImageDigest = id
	return images[0], nil
}

// ownerOf names a run folder to the engine. Only the holder of the folder's lock
// runs episodes, so any other container with this name belongs to a dead run.
func ownerOf(dir string) string {
	host, _ := os.Hostname()
	dir, _ = filepath.Abs(dir)
	return fmt.Sprintf("%x", digestOf(host+":"+dir))
}

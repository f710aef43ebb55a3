package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env/docker"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/scoring"
)

// digest is a short stand-in for an id or a hash, so that a plan of millions stays small.
type digest [12]byte

func digestOf(s string) digest {
	sum := sha256.Sum256([]byte(s))
	return digest(sum[:])
}

func (d digest) compare(other digest) int { return bytes.Compare(d[:], other[:]) }

// plan is what a first pass over the dataset learns. It holds no task.
type plan struct {
	hashes  map[digest]digest // of each task's content, by its id
	skipped map[string]int    // tasks that cannot be run, by what they need

	needsSandbox  bool
	jobNamesImage bool
	defaultImage  bool                // some row names no image
	images        []string            // the rows' own, in order of first use
	bases         map[string][]string // of each image, what it is built from; nil if it is pulled
	// outside names the first path that a task puts outside its workdir, if one does.
	outside string
}

// check makes sure that every row can be run and scored.
func (v *variant) check(ctx context.Context) error {
	p := &plan{hashes: map[digest]digest{}, skipped: map[string]int{}, bases: map[string][]string{}, jobNamesImage: v.job.Sandbox.Image != ""}
	v.plan = p
	if err := v.prepareAbilities(ctx); err != nil {
		return err
	}
	if err := v.openSource(ctx); err != nil {
		return err
	}
	for task, err := range v.source.tasks(ctx) {
		if err != nil {
			return v.job.locate(err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		footprint, err := v.checkTask(task)
		if err == nil && v.needsSandbox(task) {
			err = v.planSandbox(task, footprint)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", task.Place, err)
		}
		p.hashes[digestOf(task.ID)] = digestOf(task.Hash)
	}
	for _, why := range slices.Sorted(maps.Keys(p.skipped)) {
		v.log("skipping %s for want of %s", text.Count(p.skipped[why], "task"), why)
	}
	return nil
}

func (v *variant) checkTask(task *datasets.Task) (*scoring.Footprint, error) {
	if v.acts() && v.job.Agent.Kind == agentOracle && task.Solution == "" && task.Target == nil {
		return nil, errors.New("the oracle has nothing to go by: set dataset.solution to a script that solves the task, or give the row a target")
	}
	if v.job.Agent.Kind == agentCommand {
		if _, _, err := v.commandFor(task); err != nil {
			return nil, err
		}
	}
	if v.script != nil {
		if _, err := v.script.For(task.ID); err != nil {
			return nil, err
		}
	}
	for _, check := range v.taskChecks {
		if err := check(task); err != nil {
			return nil, err
		}
	}
	return v.scorers.Check(task)
}

func (v *variant) planSandbox(task *datasets.Task, footprint *scoring.Footprint) error {
	p := v.plan
	p.needsSandbox = true
	for _, needs := range sandboxesOf(task) {
		image := v.ownImage(needs)
		if _, known := p.bases[image]; image == "" || known {
			p.defaultImage = p.defaultImage || image == ""
			continue
		}
		if p.images, p.bases[image] = append(p.images, image), nil; needs.Build != "" {
			dockerfile, err := os.ReadFile(filepath.Join(needs.Build, "Dockerfile"))
			if err != nil {
				return err
			}
			p.bases[image] = append([]string{}, docker.Bases(dockerfile)...)
		}
	}
	for _, path := range slices.Concat(v.artifacts(task, "."), footprint.Results, slices.Collect(maps.Keys(footprint.Files)), slices.Collect(maps.Keys(task.Files))) {
		if p.outside == "" && !filepath.IsLocal(path) {
			p.outside = fmt.Sprintf("%s needs the path %s", task.Place, path)
		}
	}
	return nil
}

// recordedIn returns the run whose episodes this job goes over again, or "".
func (j *Job) recordedIn() string { return cmp.Or(j.ScoredFrom, j.ReplayOf) }

// acts reports whether the job's own agent is at work, which it is not in a new scoring, a replay or an audit.
func (v *variant) acts() bool { return v.job.recordedIn() == "" && !v.auditing }

func (v *variant) needsSandbox(task *datasets.Task) bool {
	a := &v.job.Agent
	return v.scorers.NeedsSandbox() || v.job.ScoredFrom == "" && (v.agentSandbox || a.Kind == agentCommand || (a.Kind == agentOracle || v.auditing) && task.Solution != "")
}

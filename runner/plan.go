package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/volley/volley/datasets"
)

// digest is a short stand-in for an id or a hash, so that a plan of millions stays small.
type digest [12]byte

func digestOf(s string) digest {
	sum := sha256.Sum256([]byte(s))
	return digest(sum[:])
}

// plan is what a first pass over the dataset learns. It holds no task.
type plan struct {
	hashes map[digest]digest // of each task's content, by its id
	images []string          // the rows' own, in order of first use
	// defaultImage is set if some row names no image.
	defaultImage bool
	needsSandbox bool
	// outside names the first path that a task puts outside its workdir, if one does.
	outside string
}

// check makes sure that every row can be run and scored.
func (r *run) check(ctx context.Context) error {
	p := &plan{hashes: map[digest]digest{}}
	images := map[string]bool{}
	for task, err := range datasets.Tasks(r.job.Dataset) {
		if err != nil {
			return r.job.locate(err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		paths, err := r.checkTask(task)
		if err != nil {
			return fmt.Errorf("%s: %w", task.Place, err)
		}
		p.hashes[digestOf(task.ID)] = digestOf(task.Hash)
		if !r.needsSandbox(task) {
			continue
		}
		p.needsSandbox, p.defaultImage = true, p.defaultImage || task.Image == ""
		if task.Image != "" && !images[task.Image] {
			images[task.Image], p.images = true, append(p.images, task.Image)
		}
		for _, path := range slices.AppendSeq(paths, maps.Keys(task.Files)) {
			if p.outside == "" && !filepath.IsLocal(path) {
				p.outside = fmt.Sprintf("%s needs the path %s", task.Place, path)
			}
		}
	}
	r.plan = p
	return nil
}

func (r *run) checkTask(task *datasets.Task) (paths []string, err error) {
	if r.job.Agent.Kind == agentOracle && task.Solution == "" && task.Target == nil {
		return nil, errors.New("the oracle has nothing to go by: set dataset.solution to a script that solves the task, or give the row a target")
	}
	if r.script != nil {
		if _, err := r.script.For(task.ID); err != nil {
			return nil, err
		}
	}
	return r.scorers.Check(task)
}

func (r *run) needsSandbox(task *datasets.Task) bool {
	a := &r.job.Agent
	return r.scorers.NeedsSandbox() || a.Kind == agentLoop && len(a.Toolsets) > 0 || a.Kind == agentOracle && task.Solution != ""
}

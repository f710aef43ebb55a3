package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/volley/volley/internal/agent/sessions"
)

// SessionSearchConfig names the runs that the agent may search.
type SessionSearchConfig struct {
	Runs     []string `yaml:"runs,omitempty,flow"`
	Digest   string   `yaml:"digest,omitempty"`    // filled in by a run
	SameTask bool     `yaml:"same_task,omitempty"` // an episode may see earlier ones of its own task
}

func prepareSessionSearch(ctx context.Context, v *variant) (_ equipper, err error) {
	config := &v.job.Agent.SessionSearch
	if len(config.Runs) == 0 {
		return nil, errors.New("agent.session_search.runs is missing: list the run folders to search, such as [runs/first]")
	}
	for i, dir := range config.Runs {
		if sameFile(dir, v.dir) {
			return nil, fmt.Errorf("agent.session_search.runs.%d is this run's own folder, and no episode may see another: choose a new one with --out", i)
		}
	}
	key := fmt.Sprintf("%q", config.Runs)
	index := v.indexes[key]
	if index == nil {
		if index, err = sessions.Open(ctx, config.Runs); err != nil {
			return nil, fmt.Errorf("agent.session_search.runs: %w", err)
		}
	}
	v.indexes[key], config.Digest = index, index.Digest()
	return func(_ context.Context, w *workspace, k *kit) error {
		without := &sessions.Task{ID: w.task.ID, Hash: w.task.Hash, Messages: w.task.Messages, Row: w.task.Row}
		if config.SameTask {
			without = nil
		}
		k.add(w.remembered(w.consulted(index.Tool(without, int(v.job.Agent.MaxToolOutput))), k.record.ID))
		return nil
	}, nil
}

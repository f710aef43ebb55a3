package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/volley/volley/runner"
	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

// gatherer brings a submission's work into a run folder.
type gatherer struct {
	part.Intake[runner.Summary]
	*store
	submission
	log  func(string)
	seen map[string]bool // the keys that it has taken
	// withReplies are those of them that held replies, which are wanted only if their episodes never finish.
	withReplies []string
}

func (c *Cluster) gather(ctx context.Context, s submission, options runner.Options) (*gatherer, error) {
	brief, err := c.store.brief(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	intake, err := runner.Parts(options).Intake(brief)
	return &gatherer{intake, c.store, s, options.Log, map[string]bool{}, nil}, err
}

// Close gives the folder up, and leaves the store open.
func (g *gatherer) Close() { g.Intake.Close() }

// take brings in the records that are new below a folder of the store, and the replies too if asked.
func (g *gatherer) take(ctx context.Context, folder string, replies bool) error {
	keys, err := g.list(ctx, folder)
	var missed bool
	lines := map[string][]json.RawMessage{}
	for _, key := range keys {
		if g.seen[key] {
			continue
		}
		entries, err := read[entry](ctx, g.store, key)
		if missed = missed || errors.Is(err, fs.ErrNotExist); errors.Is(err, errDamaged) && g.log != nil {
			g.log(fmt.Sprintf("warning: %v: its episodes are run again by the same command", err))
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDamaged) {
			return err
		}
		unfinished := false
		for _, e := range entries {
			if e.Record != nil {
				if err := g.Take(e.Record, g.artifacts(ctx, e.Record)); err != nil {
					return err
				}
			} else if unfinished = true; replies {
				lines[e.Episode] = append(lines[e.Episode], e.Reply)
			}
		}
		if g.seen[key] = true; unfinished {
			g.withReplies = append(g.withReplies, key)
		}
		for episode, own := range lines {
			if err := g.TakeReplies(episode, own); err != nil {
				return err
			}
		}
		clear(lines)
	}
	if missed && replies && err == nil { // a part went into a whole that the list did not yet have
		return g.take(ctx, folder, replies)
	}
	return err
}

func (g *gatherer) artifacts(ctx context.Context, record *trajectory.Record) func(trajectory.Artifact) (io.ReadCloser, error) {
	return func(artifact trajectory.Artifact) (io.ReadCloser, error) {
		return g.open(ctx, artifactKey(g.Work, record, artifact))
	}
}

// all brings in everything that is there now, and completes the folder.
func (g *gatherer) all(ctx context.Context) (*runner.Summary, error) {
	for _, key := range g.withReplies { // until now they might have finished
		delete(g.seen, key)
	}
	if err := g.take(ctx, g.Work+"/earlier", false); err != nil {
		return nil, err
	}
	if err := g.take(ctx, g.Work+"/work", true); err != nil {
		return nil, err
	}
	return g.Conclude()
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"

	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/trajectory"
)

// Collect makes a run folder of what the store has under an id, such as that of a schedule's firing. Done again, it adds what is new.
func (c *Cluster) Collect(ctx context.Context, id string, options runner.Options) (*runner.Summary, error) {
	s := submission{ID: id, Work: id}
	if at := strings.Index(id, scheduleMark); at >= 0 { // Temporal adds the time to the schedule's own id
		s.ID = id[:min(len(id), at+len(scheduleMark)+idLength)]
	}
	if err := claim(options.Out, id); err != nil {
		return nil, err
	}
	g, err := c.gather(ctx, s, options)
	if err != nil {
		return nil, err
	}
	defer g.Close()
	if err := atomicfile.WriteBytes(filepath.Join(options.Out, collectedFile), []byte(id)); err != nil {
		return nil, err
	}
	summary, err := g.all(ctx)
	if err != nil {
		return nil, err
	}
	return summary, summary.Complete()
}

// collectedFile names the id that a folder was collected from.
const collectedFile = ".collected"

// claim keeps the records of two runs out of one folder.
func claim(dir, id string) error {
	from, _ := os.ReadFile(filepath.Join(dir, collectedFile))
	if _, err := trajectory.Open(dir); err == nil && string(from) != id {
		return fmt.Errorf("%s holds another run: name a new folder with --out", dir)
	}
	return nil
}

// Runs returns the ids in the store that have work, in order.
func (c *Cluster) Runs(ctx context.Context) (ids []string, err error) {
	for all := c.store.List(&blob.ListOptions{Delimiter: "/"}); ; {
		object, err := all.Next(ctx)
		if errors.Is(err, io.EOF) {
			return ids, nil
		} else if err != nil {
			return nil, err
		}
		id := strings.TrimSuffix(object.Key, "/")
		if _, own, scheduled := strings.Cut(id, scheduleMark); object.IsDir && id != "folders" && (!scheduled || len(own) > idLength) {
			ids = append(ids, id)
		}
	}
}

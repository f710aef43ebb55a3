package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/runner/internal/part"
)

const idLength = 10

// Options say how a run is handed out.
type Options struct {
	runner.Options
	// Batch is how many episodes a worker takes at once. If zero, it is from 1 to 50, by the size of the run.
	Batch int
	// InFlight is how many batches may be queued or running; 1000 if zero.
	InFlight int
}

// Submit starts a job on the workers, unless its folder has episodes out already. It returns the workflow's id.
// From then on the work goes on by itself, and [Cluster.Follow] brings it in.
func (c *Cluster) Submit(ctx context.Context, job *runner.Job, options Options) (id string, err error) {
	if err := options.check(); err != nil {
		return "", err
	}
	dir := options.Dir(job)
	s, err := readMarker(dir)
	switch {
	case err == nil && !options.Fresh:
		options.log("attaching to %s, which keeps the job that it was submitted with", s.ID)
		return s.ID, c.start(ctx, s)
	case err == nil:
		if err := c.Cancel(ctx, dir); err != nil && !errors.Is(err, errNotRunning) {
			return "", err
		}
	case !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	d, err := runner.Parts(options.Options).Dispatch(ctx, job)
	if err != nil {
		return "", err
	}
	defer d.Close()
	if s, err = c.upload(ctx, d, newID(job.Name, "-"), options); err != nil {
		return "", err
	}
	// The folder knows of it first, so that no workflow can be left that nobody follows.
	if err := atomicfile.WriteBytes(filepath.Join(dir, part.AwayFile), []byte(jsontext.String(s)+"\n")); err != nil {
		return "", err
	}
	options.log("submitted %s as %s", text.Count(d.Left(), "episode"), s.ID)
	return s.ID, c.start(ctx, s)
}

func (o Options) check() error {
	if o.Batch < 0 || o.Batch > 10_000 || o.InFlight < 0 || o.InFlight > 100_000 {
		return errors.New("--batch must be from 1 to 10000, and --in-flight from 1 to 100000")
	}
	return nil
}

func (o Options) log(format string, args ...any) {
	if o.Log != nil {
		o.Log(fmt.Sprintf(format, args...))
	}
}

func slug(name string) string {
	return text.Head(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(name, "-"), 60)
}

func newID(name, mark string) string {
	return slug(name) + mark + strings.ToLower(rand.Text()[:idLength])
}

func readMarker(dir string) (s submission, err error) {
	path := filepath.Join(dir, part.AwayFile)
	data, err := os.ReadFile(path)
	if err == nil && (json.Unmarshal(data, &s) != nil || s.ID == "") {
		err = fmt.Errorf("%s is damaged: remove it, and the episodes that it stood for are run again", path)
	}
	return s, err
}

// upload stores all that the workers need, and the brief last.
func (c *Cluster) upload(ctx context.Context, d part.Dispatch, id string, options Options) (s submission, err error) {
	brief, err := d.Brief()
	if err != nil {
		return s, err
	}
	s = submission{Protocol: protocol, ID: id, Work: id, Limits: brief.Limits, Legs: (cmp.Or(options.InFlight, 1000) + legSize - 1) / legSize}
	ship := &shipper{store: c.store}
	orders := func(yield func(part.Order, error) bool) {
		for order, err := range d.Orders(ctx) {
			if err == nil {
				order.Task, err = ship.ship(ctx, order.Task)
			}
			if !yield(order, err) {
				return
			}
		}
	}
	size := cmp.Or(options.Batch, min(max(d.Left()/2000, 1), 50))
	if s.Batches, err = putAll(ctx, c.store, orders, size, func(n int) string { return ordersKey(id, n) }); err == nil && s.Notify {
		_, err = putAll(ctx, c.store, func(yield func(entry, error) bool) {
			for record, err := range d.Earlier() {
				if !yield(entry{Record: record}, err) {
					return
				}
			}
		}, 1000, func(n int) string { return fmt.Sprintf("%s/earlier/%d.zst", id, n) })
	}
	if err != nil {
		return s, err
	}
	return s, c.store.putOne(ctx, id+"/brief.zst", brief)
}

// putAll stores values in blobs of that many, or fewer if they are large. It returns how many blobs those are.
func putAll[T any](ctx context.Context, s *store, values iter.Seq2[T, error], size int, key func(int) string) (blobs int, err error) {
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(16)
	var lines []byte
	held := 0
	flush := func() {
		own, name := lines, key(blobs)
		uploads.Go(func() error { return s.put(ctx, name, encoder().EncodeAll(own, nil)) })
		lines, held, blobs = nil, 0, blobs+1
	}
	for value, failure := range values {
		var line []byte
		if err = cmp.Or(failure, ctx.Err()); err == nil {
			line, err = jsontext.Line(value)
		}
		if err != nil {
			break
		}
		if lines, held = append(lines, line...), held+1; held == size || len(lines) > 32<<20 {
			flush()
		}
	}
	if held > 0 && err == nil {
		flush()
	}
	return blobs, cmp.Or(uploads.Wait(), err)
}

// start does nothing if Temporal knows the workflow. If it has forgotten it, the batches find their work done.
func (c *Cluster) start(ctx context.Context, s submission) error {
	_, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: s.ID, TaskQueue: c.queue, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}, runWorkflow, state{submission: s})
	if err != nil {
		return fmt.Errorf("%w: starting the workflow: %w", runner.ErrUnfinished, err)
	}
	return nil
}

var errNotRunning = errors.New("is not running")

// Cancel stops a run, which is named by its folder or its id. What it has done is kept. For a schedule's id, it removes the schedule.
func (c *Cluster) Cancel(ctx context.Context, name string) error {
	id := name
	if s, err := readMarker(name); err == nil {
		id = s.ID
	}
	err := c.temporal.CancelWorkflow(ctx, id, "")
	if errors.As(err, new(*serviceerror.NotFound)) {
		err = c.temporal.ScheduleClient().GetHandle(ctx, id).Delete(ctx)
	}
	if errors.As(err, new(*serviceerror.NotFound)) {
		return fmt.Errorf("%s %w on this cluster: name a run folder that was submitted, a run's id, or a schedule's", name, errNotRunning)
	}
	return err
}

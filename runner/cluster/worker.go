package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/volley/volley/runner/internal/part"
)

// WorkerOptions say how much a worker takes on, and what it lets a job do.
type WorkerOptions struct {
	Concurrency int           // episodes at once
	Drain       time.Duration // how long it may take to finish what it has begun
	// AllowEndpoints may be sent this machine's keys: each URL, and all below it. A provider's own key may always go to that provider.
	AllowEndpoints []string
	// AllowHost lets a job run programs on this machine, and read its files and variables.
	AllowHost bool
	Log       func(line string)
}

func (o WorkerOptions) check() error {
	if o.Concurrency < 1 || o.Drain < 0 {
		return errors.New("--concurrency must be more than 0, and --drain not negative")
	}
	for _, endpoint := range o.AllowEndpoints {
		if parsed, err := url.Parse(endpoint); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return fmt.Errorf("--allow-endpoint %s is not a URL such as http://gpu-1:8000/v1", endpoint)
		}
	}
	return nil
}

func (o WorkerOptions) trust() part.Trust {
	return part.Trust{Endpoints: o.AllowEndpoints, Host: o.AllowHost}
}

type labourer struct {
	*Cluster
	WorkerOptions
	name     string
	dir      string
	depot    *depot
	slots    *slots
	draining <-chan struct{}
	batches  sync.WaitGroup

	mu    sync.Mutex
	crews map[string]*crew // by where their work goes
}

// Work takes episodes until ctx ends. It then finishes those that it has begun, and gives the rest back.
func (c *Cluster) Work(ctx context.Context, options WorkerOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "volley-worker-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	host, _ := os.Hostname()
	l := &labourer{
		Cluster: c, WorkerOptions: options, name: fmt.Sprintf("%s/%d", host, os.Getpid()), dir: dir, depot: &depot{store: c.store, dir: dir},
		slots: newSlots(options.Concurrency), draining: ctx.Done(), crews: map[string]*crew{},
	}
	others, _ := worker.NewFixedSizeSlotSupplier(100) // it fails only for no slots
	tuner, err := worker.NewCompositeTuner(worker.CompositeTunerOptions{
		ActivitySlotSupplier: l.slots, WorkflowSlotSupplier: others, LocalActivitySlotSupplier: others, NexusSlotSupplier: others, SessionActivitySlotSupplier: others,
	})
	if err != nil {
		return err
	}
	fatal := make(chan error, 1)
	w := worker.New(c.temporal, c.queue, worker.Options{
		Identity: l.name, Tuner: tuner, MaxConcurrentActivityTaskPollers: 1, DisableEagerActivities: true,
		WorkerStopTimeout: options.Drain, MaxHeartbeatThrottleInterval: 2 * time.Second, // which is also how soon a stop is heard
		DeadlockDetectionTimeout: time.Minute, // a machine full of sandboxes can be that slow
		OnFatalError:             func(err error) { fatal <- err },
	})
	w.RegisterWorkflowWithOptions(conduct, workflow.RegisterOptions{Name: runWorkflow})
	w.RegisterWorkflowWithOptions(runLeg, workflow.RegisterOptions{Name: legWorkflow})
	w.RegisterActivityWithOptions(l.runBatch, activity.RegisterOptions{Name: batchActivity})
	w.RegisterActivityWithOptions(l.notify, activity.RegisterOptions{Name: notifyActivity})
	if err := w.Start(); err != nil {
		return err
	}
	l.log("taking up to %d episodes at once from the queue %s", options.Concurrency, c.queue)
	for tick := time.Tick(10 * time.Second); ctx.Err() == nil && err == nil; {
		select {
		case <-ctx.Done():
		case err = <-fatal:
		case <-tick:
			l.closeCrews(time.Minute)
		}
	}
	w.Stop()
	l.batches.Wait()
	l.closeCrews(0)
	return err
}

func (l *labourer) log(format string, args ...any) {
	if l.Log != nil {
		l.Log(fmt.Sprintf(format, args...))
	}
}

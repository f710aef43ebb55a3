package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

// Workers returns what package serve takes to run a service's episodes on the workers, each as a workflow of its own.
func (c *Cluster) Workers(name string) part.Remote {
	id := newID(name, "-")
	return &remote{Cluster: c, shipper: shipper{store: c.store}, submission: submission{Protocol: protocol, ID: id, Work: id}}
}

type remote struct {
	*Cluster
	shipper    shipper
	submission submission
	orders     atomic.Int64
}

func (r *remote) Begin(ctx context.Context, brief *part.Brief) error {
	return r.store.putOne(ctx, r.submission.ID+"/brief.zst", brief)
}

func (r *remote) Run(ctx context.Context, order part.Order) (outcome part.Returned, err error) {
	s, n := r.submission, int(r.orders.Add(1))
	if order.Task, err = r.shipper.ship(ctx, order.Task); err == nil {
		err = r.store.putOne(ctx, ordersKey(s.ID, n), order)
	}
	if err != nil {
		return outcome, err
	}
	// Once it may have begun, it is seen to its end, so that its sandbox goes and its replies are kept.
	steady, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	id := legID(s.ID, n)
	if _, err := r.temporal.ExecuteWorkflow(steady, client.StartWorkflowOptions{ID: id, TaskQueue: r.queue}, legWorkflow, leg{submission: s, First: n, End: n + 1}); err != nil {
		return outcome, err
	}
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(heartbeatTimeout, giveUp) // there may be no worker to hear of it
		_ = r.temporal.CancelWorkflow(steady, id, "")
	})()
	var total tally
	if err := r.await(steady, id, &total); err != nil {
		return outcome, err
	}
	keys, err := r.store.list(steady, workFolder(s, n))
	for _, key := range keys {
		entries, readErr := read[entry](steady, r.store, key)
		for _, e := range entries {
			if e.Record != nil {
				outcome.Records = append(outcome.Records, e.Record)
			} else {
				outcome.Replies = append(outcome.Replies, e.Reply)
			}
		}
		err = cmp.Or(err, readErr)
	}
	outcome.Open = func(record *trajectory.Record, artifact trajectory.Artifact) (io.ReadCloser, error) {
		return r.store.open(context.WithoutCancel(ctx), artifactKey(s.Work, record, artifact))
	}
	if err == nil && total.Halt != "" {
		err = errors.New(total.Halt)
	}
	return outcome, err
}

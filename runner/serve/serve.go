// Package serve offers a job's rollouts to a trainer over HTTP. openapi.yaml describes the routes.
package serve

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/volley/volley/runner"
	"github.com/volley/volley/runner/internal/part"
)

// Options say where a service's episodes go, how much it takes on, and from whom. Each may be left out.
type Options struct {
	runner.Options
	Token string // that each request must bear; if empty, only requests that name this machine are answered
	// Queue is how many episodes may wait beyond the job's concurrency; four times that if zero.
	Queue int
	Warm  int // sandboxes to keep started ahead
	// AllowLocal lets requests bring tasks and actions even to sandboxes that have no isolation.
	AllowLocal bool
	// Unless a request says otherwise, Normalise divides advantages by their group's deviation, and DropEqual
	// gives no rows for a group whose rewards are all equal.
	Normalise, DropEqual bool

	// Continuous, if not zero, is how many groups to keep ready or under way, unasked.
	Continuous   int
	MaxStaleness int64 // how many versions behind such a group may be

	// Workers, from package cluster, run the episodes in place of this machine.
	Workers part.Remote
	// Ready is told how many tasks there are, just before the first request is answered.
	Ready func(tasks int)
}

type service = part.Service[runner.Job, runner.Summary]

type server struct {
	Options
	service
	life    context.Context
	stop    context.CancelCauseFunc
	work    sync.WaitGroup // every goroutine that may call Roll
	places  *semaphore.Weighted
	metrics *metrics
	picked  atomic.Int64 // tasks given to clients that named none

	mu       sync.Mutex
	changed  chan struct{} // closed and replaced whenever a group ends or is taken
	accepted int           // episodes that wait or run
	running  int
	groups   map[string]*group
	keys     map[string]*group // by idempotency key
	episodes map[string]*inbox // of the groups that have not ended
	last     chan struct{}     // closed once the latest group has all its places
	ended    []*group          // the latest, in order
	seq      int64             // of the last of them. It starts from the clock, so that it grows across restarts too
	fresh    []*group          // that wait to be taken, in continuous mode
	making   int               // groups for that queue that are under way
	failing  int               // how many of those have failed in a row
	failure  *group            // the last that did
	batches  []batch           // the latest that were taken with a key
}

// Serve checks a job as [runner.Run] does, and answers on listener until ctx ends. The job may lack a dataset, if all tasks
// come inline, or a model, if clients play the episodes. It closes listener, and returns why it stopped once every
// episode has been cancelled and written down. It has a summary if the run folder was opened.
func Serve(ctx context.Context, job *runner.Job, listener net.Listener, options Options) (*runner.Summary, error) {
	defer listener.Close()
	if min(options.Queue, options.Warm, options.Continuous) < 0 || options.MaxStaleness < 0 {
		return nil, errors.New("--queue, --warm, --continuous and --max-staleness may not be negative")
	}
	opened, err := runner.Parts(options.Options).Service(ctx, job, options.Warm, options.Workers)
	if err != nil {
		return nil, err
	}
	s, err := newServer(ctx, opened, options)
	if err == nil {
		s.announce()
		err = s.serve(listener)
	}
	summary, closeErr := opened.Close()
	return summary, cmp.Or(closeErr, err)
}

func (s *server) announce() {
	if s.Log != nil && s.HasModel() && !s.Job().Model.Tokens {
		s.Log("warning: groups will have no rows, as model.tokens is not true")
	}
	if s.Ready != nil {
		s.Ready(s.Tasks())
	}
}

func (s *server) serve(listener net.Listener) error {
	web := &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return s.life },
	}
	if s.Continuous > 0 {
		s.work.Go(s.produce)
	}
	go func() { s.stop(web.Serve(listener)) }()
	<-s.life.Done()
	s.mu.Lock() // from here on, nobody who holds the lock adds work
	grace, cancel := context.WithTimeout(context.WithoutCancel(s.life), 5*time.Second)
	s.mu.Unlock()
	defer cancel()
	if web.Shutdown(grace) != nil {
		_ = web.Close()
	}
	s.work.Wait()
	return context.Cause(s.life)
}

func newServer(ctx context.Context, service service, options Options) (*server, error) {
	job := service.Job()
	if options.Continuous > 0 && (service.Tasks() == 0 || !service.HasModel()) {
		return nil, errors.New("--continuous needs a job with a dataset and a model")
	}
	s := &server{
		Options: options, service: service, places: semaphore.NewWeighted(int64(job.Concurrency)), changed: make(chan struct{}),
		groups: map[string]*group{}, keys: map[string]*group{}, episodes: map[string]*inbox{}, last: make(chan struct{}),
		seq: time.Now().UnixMicro(),
	}
	close(s.last)
	s.Queue, s.metrics = cmp.Or(s.Queue, 4*job.Concurrency), s.newMetrics()
	if s.Continuous > 0 {
		if job.Samples > s.capacity() {
			return nil, errors.New("--continuous needs room for a group: raise --queue to the job's samples")
		}
		s.Resume(new(int64(0)))
	}
	s.life, s.stop = context.WithCancelCause(ctx)
	return s, nil
}

func (s *server) capacity() int { return s.Job().Concurrency + s.Queue }

// signal wakes those who wait for a change. The caller holds the lock.
func (s *server) signal() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await returns with the lock held, once done is true or ctx has ended.
func (s *server) await(ctx context.Context, done func() bool) {
	for s.mu.Lock(); !done() && ctx.Err() == nil; s.mu.Lock() {
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

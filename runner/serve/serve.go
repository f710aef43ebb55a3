// Package serve offers a job's rollouts to a trainer over HTTP. openapi.yaml describes the routes.
package serve

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/volley/volley/internal/httpguard"
	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/runner"
)

//go:embed openapi.yaml
var openAPI []byte

// Options say how much a service takes on, and from whom.
type Options struct {
	Token string // that each request must bear; if empty, only requests that name this machine are answered
	// Queue is how many episodes may wait beyond the job's concurrency; four times that if zero.
	Queue int
	// AllowLocal lets requests bring tasks and actions even to sandboxes that have no isolation.
	AllowLocal bool
	Rows       rollout.Options // unless a request says otherwise

	// Continuous, if not zero, is how many groups to keep ready or under way, unasked.
	Continuous   int
	MaxStaleness int64 // how many versions behind such a group may be
}

type server struct {
	Options
	*runner.Service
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

// Serve answers on listener until ctx ends, and returns once every episode has been cancelled and written down.
func Serve(ctx context.Context, service *runner.Service, listener net.Listener, options Options) error {
	s, err := newServer(ctx, service, options)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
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
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	s.mu.Unlock()
	defer cancel()
	if web.Shutdown(grace) != nil {
		_ = web.Close()
	}
	s.work.Wait()
	return context.Cause(s.life)
}

func newServer(ctx context.Context, service *runner.Service, options Options) (*server, error) {
	job := service.Job()
	switch {
	case options.Queue < 0 || options.Continuous < 0 || options.MaxStaleness < 0:
		return nil, errors.New("--queue, --continuous and --max-staleness may not be negative")
	case options.Continuous > 0 && (service.Tasks() == 0 || !service.HasModel()):
		return nil, errors.New("--continuous needs a job with a dataset and a model")
	}
	s := &server{
		Options: options, Service: service, places: semaphore.NewWeighted(int64(job.Concurrency)), changed: make(chan struct{}),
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

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range s.handlers() {
		mux.Handle(pattern, handle)
	}
	guard := httpguard.Guard{Token: s.Token}
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if why := guard.Foreign(r); why != "" {
			return refuse(http.StatusForbidden, "%s", why)
		}
		if !guard.Accepts(httpguard.Bearer(r)) && r.URL.Path != "/health" {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "send the service's token, as Authorization: Bearer TOKEN")
		}
		mux.ServeHTTP(w, r)
		return nil
	})
}

func (s *server) handlers() map[string]handler {
	return map[string]handler{
		"POST /v1/groups":                 s.postGroup,
		"GET /v1/groups/{id}":             s.getGroup,
		"DELETE /v1/groups/{id}":          s.deleteGroup,
		"GET /v1/results":                 s.getResults,
		"POST /v1/batch":                  s.postBatch,
		"GET /v1/tasks":                   s.getTasks,
		"POST /v1/episodes/{id}/messages": s.postMessage,
		"POST /v1/pause":                  s.postPause,
		"POST /v1/resume":                 s.postResume,
		"GET /v1/status":                  s.getStatus,
		"GET /health":                     s.getHealth,
		"GET /metrics":                    s.metrics.serve,
		"GET /ws":                         s.playEnvironment,
		"GET /schema":                     getSchema,
		"GET /metadata":                   s.getMetadata,
		"GET /openapi.yaml": func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Content-Type", "application/yaml")
			_, _ = w.Write(openAPI)
			return nil
		},
	}
}

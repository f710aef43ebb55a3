package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

// maxEnded is how many groups are remembered once they have ended.
const maxEnded = 100_000

// The states of a group.
const (
	queued    = "queued"
	running   = "running"
	done      = "done"      // some member has finished
	failed    = "failed"    // every member is in error
	cancelled = "cancelled" // before all had ended
)

// group is some samples of one task. It holds no record: those are read back from the run folder.
type group struct {
	id, key, taskID string
	members         []string // their episodes' ids
	shape           shape
	cancel          context.CancelCauseFunc
	ended           chan struct{}
	unasked         bool // made by the continuous mode

	// Under the server's lock:
	state    string
	async    bool // it goes on with nobody waiting, and comes in the stream of results
	waiters  int
	cut      bool  // it has been told to stop
	why      error // it was cancelled, or else its last member in error failed
	seq      int64
	version  *int64    // the oldest of its steps'
	rewards  []float64 // of the members that have one
	finished int
}

func newGroupID() string { return strings.ToLower(rand.Text()[:20]) }

var errCancelled, errDropped = errors.New("a client cancelled the group"), errors.New("the client that waited for the group went away")

// admit starts a group if there is room for it. The caller holds the lock.
func (s *server) admit(g *group, rollout part.Rollout, samples int) error {
	if s.life.Err() != nil {
		return errStopping
	}
	if err := s.Status().Halted; err != nil {
		return refuse(http.StatusServiceUnavailable, "%v", err)
	}
	if s.accepted+samples > s.capacity() {
		s.metrics.groups.WithLabelValues("refused").Inc()
		return refuse(http.StatusTooManyRequests, "the queue is full, with %d episodes waiting or running: try again when some have ended", s.accepted)
	}
	var ctx context.Context
	ctx, g.cancel = context.WithCancelCause(s.life)
	g.taskID, g.state, g.ended, rollout.Group = rollout.Task.ID, queued, make(chan struct{}), g.id
	inboxes := make([]*inbox, samples)
	for i := range inboxes {
		inboxes[i], g.members = &inbox{keys: map[string]bool{}}, append(g.members, s.EpisodeID(g.taskID, g.id, i))
		s.episodes[g.members[i]] = inboxes[i]
	}
	if s.accepted, s.groups[g.id] = s.accepted+samples, g; g.key != "" {
		s.keys[g.key] = g
	}
	turn, placed := s.last, make(chan struct{})
	s.last = placed
	s.work.Go(func() {
		defer g.cancel(nil)
		start := time.Now()
		select { // groups get their places in the order that they came, so that each ends soon after it starts
		case <-turn:
		case <-ctx.Done():
		}
		var members sync.WaitGroup
		for i := 0; i < samples && s.places.Acquire(ctx, 1) == nil; i++ {
			member := rollout
			member.Sample, member.User = i, func() agent.User { return inboxes[i].listener() }
			members.Go(func() {
				defer inboxes[i].close()
				s.note(g, s.roll(ctx, member, func() { g.state = running }))
			})
		}
		close(placed)
		members.Wait()
		s.metrics.seconds.Observe(time.Since(start).Seconds())
		s.end(g, cmp.Or(context.Cause(ctx), s.Status().Halted))
	})
	return nil
}

// roll runs an episode in a place that the caller has taken, and frees that. If the
// record cannot be written, it stops the service and returns nil.
func (s *server) roll(ctx context.Context, rollout part.Rollout, started func()) *trajectory.Record {
	defer s.places.Release(1)
	s.mu.Lock()
	s.running++
	started()
	s.mu.Unlock()
	record, err := s.Roll(ctx, rollout)
	s.mu.Lock()
	s.running--
	s.mu.Unlock()
	if err != nil {
		s.stop(err)
		return nil
	}
	s.metrics.episodes.WithLabelValues(string(record.Status)).Inc()
	return record
}

func (s *server) note(g *group, record *trajectory.Record) {
	if record == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if record.Error != nil {
		g.why = errors.New(record.Error.Source + ": " + text.Head(record.Error.Message, 1000))
		return
	}
	if g.finished++; record.Reward != nil {
		g.rewards = append(g.rewards, *record.Reward)
	}
	for _, step := range record.Steps {
		if v := step.PolicyVersion; v != nil && step.Role == trajectory.StepAgent && (g.version == nil || *v < *g.version) {
			g.version = v
		}
	}
}

// end takes why the group's members may have been cut short, if anything has happened that would do so.
func (s *server) end(g *group, cut error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case cut != nil && g.finished < len(g.members):
		g.state, g.why = cancelled, cut
	case g.finished == 0:
		g.state = failed
	default:
		g.state = done
	}
	for _, member := range g.members {
		delete(s.episodes, member)
	}
	s.seq++
	if g.seq, s.accepted, s.ended = s.seq, s.accepted-len(g.members), append(s.ended, g); len(s.ended) > maxEnded {
		s.forget(s.ended[0])
		s.ended[0], s.ended = nil, s.ended[1:]
	}
	if s.metrics.groups.WithLabelValues(g.state).Inc(); g.unasked {
		s.offer(g)
	}
	close(g.ended)
	s.signal()
}

// forget leaves alone a group that has since been started again under the same id.
func (s *server) forget(g *group) {
	if s.groups[g.id] == g {
		delete(s.groups, g.id)
		delete(s.keys, g.key)
	}
}

func (g *group) equal() bool {
	return len(g.rewards) == 0 || slices.Max(g.rewards)-slices.Min(g.rewards) <= 1e-9
}

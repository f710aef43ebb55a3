package serve

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/volley/volley/runner/internal/part"
)

const (
	maxBatches = 256 // that are remembered by their keys
	maxFailing = 5   // groups in a row, after which a client that waits for a batch is told
)

// batch is what one request took from the queue.
type batch struct {
	key    string
	groups []*group
}

// produce keeps the queue of fresh groups full. It goes through the dataset in its own order, and then in shuffled ones.
func (s *server) produce() {
	order, samples := make([]int, s.Tasks()), s.Job().Samples
	for i := range order {
		order[i] = i
	}
	shuffler := rand.New(rand.NewPCG(uint64(s.Job().Dataset.Shuffle.Seed), 0))
	for ; ; shuffler.Shuffle(len(order), func(a, b int) { order[a], order[b] = order[b], order[a] }) {
		for _, at := range order {
			task, err := s.TaskAt(at)
			if err != nil {
				s.stop(err)
				return
			}
			s.await(s.life, func() bool { return len(s.fresh)+s.making < s.Continuous && s.accepted+samples <= s.capacity() })
			err = s.admit(&group{id: newGroupID(), unasked: true}, part.Rollout{Task: task}, samples)
			if err == nil {
				s.making++
			}
			pause := time.Duration(min(s.failing, 100)) * 100 * time.Millisecond
			s.mu.Unlock()
			if err != nil { // it is stopping, or may spend no more
				return
			}
			select {
			case <-time.After(pause):
			case <-s.life.Done():
			}
		}
	}
}

// offer takes an unasked group that has ended. The caller holds the lock.
func (s *server) offer(g *group) {
	if s.making--; g.state != done {
		s.failing, s.failure = s.failing+1, g
		return
	}
	if s.failing = 0; s.DropEqual && g.equal() {
		s.metrics.dropped.WithLabelValues("equal").Inc()
		return
	}
	s.fresh = append(s.fresh, g)
	s.dropStale()
}

// dropStale goes by a group's oldest step. One from a later version is of weights that the trainer
// has gone back on. The caller holds the lock.
func (s *server) dropStale() {
	now := s.Status().PolicyVersion
	s.fresh = slices.DeleteFunc(s.fresh, func(g *group) bool {
		stale := g.version != nil && (*now-*g.version > s.MaxStaleness || *g.version > *now)
		if stale {
			s.metrics.dropped.WithLabelValues("stale").Inc()
		}
		return stale
	})
}

// postBatch takes groups from the queue, oldest first. If the wait ends first, it gives those that there are.
func (s *server) postBatch(w http.ResponseWriter, r *http.Request) error {
	request := struct {
		Groups int     `json:"groups"`
		Wait   float64 `json:"wait"`
		shape
	}{Groups: 1, Wait: maxWait.Seconds()}
	switch err := readBody(w, r, &request); {
	case err != nil:
		return err
	case s.Continuous == 0:
		return refuse(http.StatusConflict, "no groups are made unasked: start the service with --continuous N, or use /v1/groups")
	case request.Groups < 1 || request.Groups > s.Continuous || request.Wait < 0 || request.Wait > maxWait.Seconds():
		return badRequest("groups must be from 1 to %d, which is --continuous, and wait from 0 to %v seconds", s.Continuous, maxWait.Seconds())
	}
	taken, err := s.take(r.Context(), keyOf(r), request.Groups, time.Duration(request.Wait*float64(time.Second)))
	if err != nil {
		return err
	}
	results := make([]result, len(taken))
	for i, g := range taken {
		if results[i], err = s.resultOf(g, request.shape); err != nil {
			return err
		}
	}
	return answer(w, http.StatusOK, struct {
		Groups []result `json:"groups"`
	}{results})
}

// take gives a key the groups that it had before, so an answer that is lost on its way loses none.
func (s *server) take(ctx context.Context, key string, n int, wait time.Duration) ([]*group, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	earlier := func() int { return slices.IndexFunc(s.batches, func(b batch) bool { return b.key == key }) }
	s.mu.Lock()
	before := s.failure
	s.mu.Unlock()
	broken := func() bool { return s.failing >= maxFailing && s.failure != before }
	s.await(waiting, func() bool {
		return len(s.fresh) >= n || earlier() >= 0 || broken() || s.making == 0 && s.Status().Halted != nil
	})
	defer s.mu.Unlock()
	switch halted := s.Status().Halted; {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case earlier() >= 0:
		return s.batches[earlier()].groups, nil
	case len(s.fresh) == 0 && halted != nil:
		return nil, refuse(http.StatusServiceUnavailable, "%v", halted)
	case len(s.fresh) == 0 && broken():
		return nil, refuse(http.StatusBadGateway, "%d groups in a row have failed, the last with %v", s.failing, s.failure.why)
	}
	n = min(n, len(s.fresh))
	taken := slices.Clone(s.fresh[:n])
	if s.fresh = s.fresh[n:]; key != "" {
		s.batches = append(s.batches[max(0, len(s.batches)+1-maxBatches):], batch{key, taken})
	}
	s.signal()
	return taken, nil
}

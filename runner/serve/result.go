package serve

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/trajectory"
)

// shape says what a result holds. What is not set is the service's own way.
type shape struct {
	Normalise   *bool `json:"normalise"`
	DropEqual   *bool `json:"drop_equal"`
	Transcripts *bool `json:"transcripts"`
}

// result is a group as a client sees it. Its last four fields are empty until it has ended.
type result struct {
	ID            string   `json:"id"`
	Status        string   `json:"status"`
	Seq           int64    `json:"seq,omitempty"`
	TaskID        string   `json:"task_id"`
	EpisodeIDs    []string `json:"episode_ids"`
	PolicyVersion *int64   `json:"policy_version"`
	Error         *problem `json:"error,omitempty"`

	Rewards  []*float64           `json:"rewards"` // by sample
	Rows     []rollout.Row        `json:"rows"`
	Stats    *rollout.Stats       `json:"stats,omitempty"`
	Episodes []*trajectory.Record `json:"episodes"`
}

func (s *server) answerWith(w http.ResponseWriter, status int, g *group, shape shape) error {
	result, err := s.resultOf(g, shape)
	switch halted := s.Status().Halted; {
	case err != nil:
		return err
	case result.Status == cancelled && s.life.Err() != nil: // no client asked for that, so it is no result
		return errStopping
	case result.Status == cancelled && halted != nil:
		return refuse(http.StatusServiceUnavailable, "%v", halted)
	}
	return answer(w, status, result)
}

func (s *server) resultOf(g *group, shape shape) (r result, err error) {
	s.mu.Lock()
	r = result{ID: g.id, Status: g.state, Seq: g.seq, TaskID: g.taskID, EpisodeIDs: g.members, PolicyVersion: g.version}
	s.mu.Unlock()
	if r.Rewards, r.Rows, r.Episodes = []*float64{}, []rollout.Row{}, []*trajectory.Record{}; r.Seq == 0 {
		return r, nil
	}
	for _, member := range g.members {
		record, err := s.Record(member)
		if err != nil {
			return r, err
		}
		if record == nil { // it was cancelled before it began
			r.Rewards = append(r.Rewards, nil)
			continue
		}
		r.Rewards, r.Episodes = append(r.Rewards, record.Reward), append(r.Episodes, record)
	}
	switch r.Status {
	case failed:
		r.Error = &problem{fmt.Sprint("every episode failed, the last with ", g.why)}
	case cancelled: // those that ended first are the quick ones, whose advantages would be biased
		r.Error = &problem{g.why.Error()}
	default:
		if err := s.addRows(&r, shape); err != nil {
			return r, err
		}
	}
	if !*cmp.Or(shape.Transcripts, new(true)) {
		for i, record := range r.Episodes {
			r.Episodes[i] = &trajectory.Record{Outcome: record.Outcome, Output: record.Output, Messages: []trajectory.Message{}}
		}
	}
	return r, nil
}

func (s *server) addRows(r *result, shape shape) error {
	rows, stats, err := rollout.Rows(r.Episodes, rollout.Options{
		Normalise: *cmp.Or(shape.Normalise, &s.Normalise), DropEqual: *cmp.Or(shape.DropEqual, &s.DropEqual),
	})
	if errors.Is(err, rollout.ErrNoTokens) && !s.Job().Model.Tokens { // the start has warned of that
		return nil
	}
	r.Rows, r.Stats = append(r.Rows, rows...), &stats
	return err
}

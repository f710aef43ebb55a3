// Package sessions lets an agent search the episodes of earlier runs. The index
// holds hashes of their words, and a transcript is read from its run when it is shown.
package sessions

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/volley/volley/internal/similar"
	"github.com/volley/volley/trajectory"
)

const (
	maxWords    = 4000 // distinct ones, of one episode
	maxSessions = 200_000
)

// Index finds episodes by their words. It is safe for concurrent use.
type Index struct {
	sessions []session
	tasks    tasks
	words    float64 // over all sessions
	digest   string
}

// session is an episode that can be found.
type session struct {
	run    *trajectory.Run
	at     trajectory.Location
	id     string // the episode's
	name   string // for the model
	task   int32
	words  []uint32 // sorted
	counts []uint8  // of each
	length float32
}

// Open indexes the finished episodes of runs. It leaves out an oracle's, which are made of the tasks' solutions.
func Open(ctx context.Context, runs []string) (_ *Index, err error) {
	x, hash := &Index{}, sha256.New()
	if x.sessions, err = list(ctx, runs, maxSessions); err != nil {
		return nil, err
	}
	for i := range x.sessions {
		s := &x.sessions[i]
		record, turns, err := s.read()
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		s.count(turns)
		s.task, x.words = x.tasks.add(record), x.words+float64(s.length)
		fmt.Fprintf(hash, "%s %v %v\n", s.name, *cmp.Or(record.Reward, new(math.NaN())), turns)
	}
	x.tasks.close()
	x.digest = fmt.Sprintf("%.8x", hash.Sum(nil))
	return x, nil
}

// list finds where the sessions are, so that too many are refused before any is indexed.
func list(ctx context.Context, runs []string, most int) (all []session, _ error) {
	for i, dir := range runs {
		run, err := trajectory.Open(dir)
		if err != nil {
			return nil, err
		}
		before := len(all)
		for found, err := range run.Locations() {
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			} else if found.Error != nil || found.Model == "oracle" {
				continue
			} else if len(all) == most {
				return nil, fmt.Errorf("the runs have over %d episodes: name fewer", most)
			}
			all = append(all, session{run: run, at: found.At, id: found.ID, name: fmt.Sprintf("%d-%.10s", i+1, found.ID)})
		}
		if len(all) == before {
			return nil, fmt.Errorf("%s has no finished episode of a model's: run its job first", dir)
		}
	}
	return all, nil
}

// Digest changes whenever what can be found does.
func (x *Index) Digest() string { return x.digest }

// count takes the tools' results last, so that they are what a very long episode loses.
func (s *session) count(turns []turn) {
	counts := map[uint32]uint8{}
	for _, ofTools := range []bool{false, true} {
		for _, t := range turns {
			if (t.Role == trajectory.RoleTool) != ofTools {
				continue
			}
			for _, word := range wordsOf(t.Content) {
				if n := counts[word]; n < math.MaxUint8 && (n > 0 || len(counts) < maxWords) {
					counts[word]++
					s.length++
				}
			}
		}
	}
	s.words = slices.AppendSeq(make([]uint32, 0, len(counts)), maps.Keys(counts))
	slices.Sort(s.words)
	s.counts = make([]uint8, len(counts))
	for i, word := range s.words {
		s.counts[i] = counts[word]
	}
}

func wordsOf(text string) (words []uint32) {
	for _, hash := range similar.Words(text) {
		words = append(words, uint32(hash^hash>>32))
	}
	return words
}

// query is the weight of each of its words, which is more for a rare one.
type query map[uint32]float64

// rank returns the sessions that have any of the words, the best first by BM25.
func (x *Index) rank(text string, hidden map[int32]bool) (best []*session, weights query) {
	const saturation, lengthShare = 1.2, 0.75
	scores, weights := map[int]float64{}, query{}
	for _, word := range slices.Compact(slices.Sorted(slices.Values(wordsOf(text)))) {
		counts := map[int]float64{}
		for i := range x.sessions {
			if at, has := slices.BinarySearch(x.sessions[i].words, word); has && !hidden[x.sessions[i].task] {
				counts[i] = float64(x.sessions[i].counts[at])
			}
		}
		weights[word] = math.Log1p((float64(len(x.sessions)-len(counts)) + 0.5) / (float64(len(counts)) + 0.5))
		for i, n := range counts {
			long := float64(x.sessions[i].length) * float64(len(x.sessions)) / x.words
			scores[i] += weights[word] * n / (n + saturation*(1-lengthShare+lengthShare*long))
		}
	}
	for _, i := range slices.SortedFunc(maps.Keys(scores), func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) }) {
		best = append(best, &x.sessions[i])
	}
	return best, weights
}

// score is the weight of the query's words that are in text.
func (q query) score(text string) (sum float64) {
	found := slices.DeleteFunc(wordsOf(text), func(word uint32) bool { return q[word] == 0 })
	slices.Sort(found)
	for _, word := range slices.Compact(found) {
		sum += q[word]
	}
	return sum
}

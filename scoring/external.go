package scoring

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// maxScoreReply is the most that a grader outside the sandbox may say.
const maxScoreReply = 1 << 20

// external sends the record to the user's own grader, and reads a score from its reply.
type external struct {
	timeout time.Duration
	ask     func(ctx context.Context, record []byte) (reply string, err error)
}

func (external) check(*datasets.Task, *Footprint) error { return nil }

func (e external) score(ctx context.Context, episode *Episode) (trajectory.Score, error) {
	record, err := jsontext.Line(struct {
		*trajectory.Record
		Target *string `json:"target"`
	}{episode.Record.Stored(), episode.Task.Target})
	if err != nil {
		return trajectory.Score{}, err
	}
	limited, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	reply, err := e.ask(limited, record)
	if err != nil && limited.Err() != nil {
		err = cmp.Or(ctx.Err(), fmt.Errorf("the grader had not answered after %v: raise the scorer's timeout", e.timeout))
	}
	if err != nil {
		return trajectory.Score{}, err
	}
	return readScore(reply)
}

// readScore reads a number, a truth value, or an object with a score: the whole reply, or else its last line.
func readScore(reply string) (trajectory.Score, error) {
	if reply = strings.TrimSpace(reply); !json.Valid([]byte(reply)) {
		reply = strings.TrimSpace(reply[strings.LastIndexByte(reply, '\n')+1:])
	}
	var object struct {
		Score, Value, Reward json.RawMessage
		Reason               string
	}
	written := reply
	if json.Unmarshal([]byte(reply), &object) == nil {
		written = cmp.Or(string(object.Score), string(object.Value), string(object.Reward))
	}
	value, ok := numberOrTruth(written)
	if !ok {
		return trajectory.Score{}, fmt.Errorf(`the grader's reply %q is no score: give a finite number, or {"score": 1, "reason": "..."}`, text.Line(reply, 200))
	}
	return trajectory.Score{Value: value, Reason: text.Ends(cmp.Or(object.Reason, "the grader gave "+written), 2000)}, nil
}

// numberOrTruth reads a finite number, or true as 1 and false as 0.
func numberOrTruth(written string) (float64, bool) {
	switch strings.ToLower(written) {
	case "true":
		return 1, true
	case "false":
		return 0, true
	}
	value, err := strconv.ParseFloat(written, 64)
	return value, err == nil && finite(value)
}

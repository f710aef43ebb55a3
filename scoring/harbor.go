package scoring

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/text"
)

const (
	rewardJSON = "/logs/verifier/reward.json"
	rewardText = "/logs/verifier/reward.txt"
)

var notFound = text.Pattern(`(?m)^/tests/test\.sh: (line )?\d+: .*not found$`)

// newHarbor runs a Harbor task's own tests. Their exit code is not the verdict.
func newHarbor(config Config) (scorer, error) {
	return inSandbox(func(task *datasets.Task, _ *string) (*grader, error) {
		h := task.Harbor
		if h == nil {
			return nil, errors.New("the dataset is not made of Harbor task folders: use another scorer")
		}
		folders := map[string]string{"/tests": h.TestsDir, "/logs/verifier": ""}
		if h.Tests.Build != "" { // its image has been built from that folder
			delete(folders, "/tests")
		}
		return &grader{
			script: "[ -x /tests/test.sh ] || chmod +x /tests/test.sh; /tests/test.sh", env: h.TestsEnv, timeout: cmp.Or(config.Timeout, h.TestsTimeout),
			folders: folders, results: []string{rewardJSON, rewardText},
			read: func(ctx context.Context, bench *Bench, r ran) (grading, error) {
				got, err := readHarbor(ctx, bench, r, config.Key)
				// Many test scripts write 0 when they could not download their own tools. The solution shows whether that is so.
				if got.trouble == noTrouble && got.Value == 0 && task.Solution != "" && notFound().MatchString(r.Output) {
					got.trouble = cannotRun
				}
				return got, err
			},
		}, nil
	}), nil
}

func readHarbor(ctx context.Context, bench *Bench, r ran, key string) (grading, error) {
	data, problem, err := bench.result(ctx, rewardJSON, 1<<20)
	if errors.Is(problem, fs.ErrNotExist) && (key == "" || key == "reward") {
		return readReward(ctx, bench, r, rewardText)
	}
	var parts map[string]float64
	var value float64
	if problem == nil {
		parts, value, problem = pickReward(data, key)
	}
	if problem != nil || err != nil {
		return r.troubled(noNumber, "no reward (%v), exit %d", problem, r.ExitCode), err
	}
	got := r.scored(value, "%s holds %s", rewardJSON, text.Line(string(data), 300))
	if len(parts) > 1 {
		got.Parts = parts
	}
	return got, nil
}

// pickReward returns the named number of a reward.json, or else "reward", or else the mean of shares.
func pickReward(data []byte, key string) (parts map[string]float64, value float64, err error) {
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) != nil {
		return nil, 0, fmt.Errorf("%s holds %q, which is no JSON object", rewardJSON, text.Line(string(data), 60))
	}
	parts, shares := map[string]float64{}, true
	for _, name := range slices.Sorted(maps.Keys(object)) {
		part, ok := numberOrTruth(string(object[name]))
		if ok {
			parts[name], value = part, value+part
		}
		shares = shares && ok && part >= 0 && part <= 1
	}
	_, hasReward := object["reward"]
	if named, ok := parts[cmp.Or(key, "reward")]; ok {
		return parts, named, nil
	} else if key == "" && !hasReward && len(parts) > 0 && len(parts) == len(object) && (shares || len(parts) == 1) {
		return parts, value / float64(len(parts)), nil
	}
	return nil, 0, fmt.Errorf("%s holds %s: name the number that counts, as in scorers: [{kind: harbor, key: NAME}]", rewardJSON, text.Line(string(data), 200))
}

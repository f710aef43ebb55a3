package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const maxBaseline = 1 << 30

// baseline is what a comparison needs of a run.
type baseline struct {
	Version  int        `json:"version"`
	Name     string     `json:"baseline"`
	Imported bool       `json:"imported,omitempty"`
	Variants []sideData `json:"variants"`
}

type sideData struct {
	Name string            `json:"name"`
	Job  map[string]string `json:"job"`
	// For an episode, on average. A run also has them for each task.
	Tokens float64    `json:"tokens"`
	Cost   *float64   `json:"cost_usd"`
	Tasks  []taskData `json:"tasks"`

	unscored   int
	unfinished error
}

type taskData struct {
	ID      string     `json:"id"`
	Hash    string     `json:"hash"`
	Rewards rewardList `json:"rewards"`

	cluster string
	usage   *trajectory.Usage // of its scored episodes
}

// rewardList refuses a null, which would be read as 0.
type rewardList []float64

// UnmarshalJSON implements [json.Unmarshaler].
func (r *rewardList) UnmarshalJSON(data []byte) error {
	if bytes.Contains(data, []byte("null")) || json.Unmarshal(data, (*[]float64)(r)) != nil {
		return fmt.Errorf("the rewards %s are not a list of numbers", text.Line(string(data), 60))
	}
	return nil
}

// baseline needs a summary that has its episodes.
func (s *Summary) baseline() *baseline {
	b := &baseline{Version: trajectory.Version, Name: s.Name, Imported: len(s.Variants[0].job.ImportedFrom) > 0}
	for _, v := range s.Variants {
		side := sideData{Name: v.Name, Job: flatten(v.job, quietKeys()), unscored: v.Unscored, unfinished: complete(v.Extent, &v.Activity, s.maxErrors)}
		var paid trajectory.Usage
		for i, e := range v.Episodes {
			if i == 0 || e.TaskID != v.Episodes[i-1].TaskID {
				side.Tasks = append(side.Tasks, taskData{e.TaskID, text.Head(e.TaskHash, 12), []float64{}, e.Cluster, &trajectory.Usage{}})
			}
			if task := &side.Tasks[len(side.Tasks)-1]; e.Reward != nil {
				task.Rewards, *task.usage, paid = append(task.Rewards, *e.Reward), task.usage.Add(e.Usage), paid.Add(e.Usage)
			}
		}
		for _, task := range side.Tasks {
			slices.Sort(task.Rewards)
		}
		side.Tokens, side.Cost = perEpisode(paid, v.Scored)
		b.Variants = append(b.Variants, side)
	}
	return b
}

func perEpisode(paid trajectory.Usage, episodes int) (tokens float64, cost *float64) {
	n := float64(max(episodes, 1))
	if paid.CostUSD != nil {
		cost = new(math.Round(*paid.CostUSD/n*1e8) / 1e8)
	}
	return math.Round(float64(paid.InputTokens+paid.OutputTokens) / n), cost
}

// Baseline returns the scores of each task, one to a line and in order, for [Compare] to take as its base.
// The summary must have its episodes. An unfinished run gives none.
func (s *Summary) Baseline() ([]byte, error) {
	if err := s.judgeable(); err != nil {
		return nil, err
	}
	b := s.baseline()
	var lists [][]taskData
	for i := range b.Variants {
		lists, b.Variants[i].Tasks = append(lists, b.Variants[i].Tasks), nil
	}
	var out []byte
	rest := indented(b)
	for _, tasks := range lists {
		var head []byte
		head, rest, _ = bytes.Cut(rest, []byte(`"tasks": null`)) // in a value, the quotes would be escaped
		out = append(append(out, head...), `"tasks": [`...)
		for _, task := range tasks {
			out = fmt.Appendf(out, "\n        %s,", jsontext.String(task))
		}
		out = append(bytes.TrimSuffix(out, []byte(",")), "\n      ]"...)
	}
	return append(out, rest...), nil
}

// readSide takes a run folder, or a baseline's file.
func readSide(path, cluster string) (*baseline, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("there is no run folder or baseline %s: name the folder that `volley run` wrote, or a file from `volley report --format baseline`", path)
	}
	if info.IsDir() {
		summary, err := Summarise(path, SummaryOptions{Cluster: cluster, Episodes: true})
		if err != nil {
			return nil, err
		}
		return summary.baseline(), nil
	}
	if info.Size() > maxBaseline {
		return nil, fmt.Errorf("%s is larger than 1 GiB, so it is no baseline: name a run folder", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	b, err := parseBaseline([]byte(text.Decode(data)))
	if err != nil {
		return nil, fmt.Errorf("%s%w: write it again with `volley report RUN --format baseline`", path, err)
	}
	return b, nil
}

// parseBaseline gives errors that follow the file's name.
func parseBaseline(data []byte) (*baseline, error) {
	var b baseline
	err := json.Unmarshal(data, &b)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf(":%d is not valid JSON (%w)", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	switch {
	case b.Version > trajectory.Version:
		return nil, fmt.Errorf(" is in format %d, and this volley reads up to %d: upgrade volley, or else", b.Version, trajectory.Version)
	case err != nil && b.Name != "":
		return nil, fmt.Errorf(" has a bad value (%w)", err)
	case err != nil || b.Name == "" || len(b.Variants) == 0:
		return nil, errors.New(" is not a baseline")
	}
	names := map[string]bool{}
	for i, side := range b.Variants {
		if names[side.Name] = true; len(names) <= i {
			return nil, fmt.Errorf(" has the variant %q twice", side.Name)
		}
		seen := map[string]bool{}
		for _, task := range side.Tasks {
			if seen[task.ID] {
				return nil, fmt.Errorf(" has the task %q twice", task.ID)
			}
			if seen[task.ID] = true; len(task.Rewards) == 0 {
				b.Variants[i].unscored++
			}
		}
	}
	return &b, nil
}

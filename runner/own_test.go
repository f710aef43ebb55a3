package runner

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/scoring"
	"github.com/volley/volley/trajectory"
)

func TestAnOwnScorerThatCannotTellGivesNoScore(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"rows.jsonl": `{"id":"sound","prompt":"a"} {"id":"nan","prompt":"a"} {"id":"fails","prompt":"a"} {"id":"panics","prompt":"a"}`})
	own := func(_ context.Context, e *scoring.Episode) (trajectory.Score, error) {
		switch e.Task.ID {
		case "nan":
			return trajectory.Score{Value: math.NaN()}, nil
		case "fails":
			return trajectory.Score{}, errors.New("no verdict")
		case "panics":
			panic("a slip")
		}
		return trajectory.Score{Value: 0.5}, nil
	}
	job := NewJob()
	job.Dataset.Path, job.Agent.Kind, job.Attempts = filepath.Join(dir, "rows.jsonl"), agentNoop, 1
	job.Scorers = []ScorerConfig{{Config: scoring.Config{Kind: "exact"}}} // which these rows have no target for
	options := Options{Out: filepath.Join(dir, "run"), Own: Extensions{Scorers: map[string]scoring.Func{"exact": own, "other": own}}}
	summary, err := Run(t.Context(), job, options)
	if !errors.Is(err, ErrUnfinished) || summary.Errors != 3 || *summary.Variants[0].Mean != 0.5 {
		t.Fatalf("got %v and %+v", err, summary)
	}
	job.Scorers[0].Kind = "other"
	if _, err := Run(t.Context(), job, options); err == nil || !strings.Contains(err.Error(), "scorers.0.kind") {
		t.Errorf("a resume with another scorer gave %v", err)
	}
}

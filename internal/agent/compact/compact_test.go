package compact

import (
	"strings"
	"testing"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func withResults(n, size int) *trajectory.Record {
	record := &trajectory.Record{Messages: []trajectory.Message{{Role: trajectory.RoleUser, Content: "task"}}}
	for range n {
		record.Messages = append(record.Messages, trajectory.Message{Role: trajectory.RoleAssistant}, trajectory.Message{Role: trajectory.RoleTool, Content: strings.Repeat("x", size)})
	}
	return record
}

func TestOnlyTheAgentsOwnCallsMeasureItsHistory(t *testing.T) {
	record, e := withResults(10, 4000), &Engine{Window: 100_000}
	_, err := e.View(t.Context(), record, false)
	testenv.Must(t, err)
	record.Steps = []trajectory.Step{
		{Role: trajectory.StepAgent, Usage: trajectory.Usage{InputTokens: 45_000}},
		{Role: trajectory.StepUser, Usage: trajectory.Usage{InputTokens: 100}},
	}
	e.Window = 50_000
	view, err := e.View(t.Context(), record, false)
	if testenv.Must(t, err); len(view.Cuts) == 0 {
		t.Errorf("a history that fills the window was left whole, at %v bytes a token", e.bytesPerToken)
	}
}

func TestCuttingGrowsWithTheHistoryAndLeavesOldViews(t *testing.T) {
	allocations := func(n int) float64 {
		record := withResults(n, 4000)
		return testing.AllocsPerRun(1, func() {
			e := &Engine{Window: n * 1000}
			first, err := e.View(t.Context(), record, false)
			testenv.Must(t, err)
			cut := len(first.Cuts)
			second, err := e.View(t.Context(), record, true)
			if testenv.Must(t, err); cut == 0 || len(first.Cuts) != cut || len(second.Cuts) <= cut {
				t.Errorf("%d cuts became %d, and then there were %d", cut, len(first.Cuts), len(second.Cuts))
			}
		})
	}
	if few, many := allocations(200), allocations(2000); many > 11*few {
		t.Errorf("%v allocations, and %v for ten times the turns", few, many)
	}
}

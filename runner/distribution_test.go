package runner

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/internal/testenv"
)

func TestToolsetsAreDrawnAtTheirRates(t *testing.T) {
	a, other := AgentConfig{Distribution: Distribution{{"file", 20}, {"terminal", 50}}}, 0
	reseeded, seen := a, map[string]float64{}
	reseeded.DistributionSeed = 1
	for i := range 10_000 {
		drawn := a.toolsetsOf(fmt.Sprint(i/4), i%4)
		if seen[fmt.Sprint(drawn)] += 1e-4; !slices.Equal(drawn, reseeded.toolsetsOf(fmt.Sprint(i/4), i%4)) {
			other++
		}
	}
	for drawn, want := range map[string]float64{"[file]": 0.1, "[file terminal]": 0.1, "[terminal]": 0.8} {
		if math.Abs(seen[drawn]-want) > 0.015 || other < 1000 {
			t.Errorf("got %v, and %d others under another seed", seen, other)
		}
	}
}

func TestADistributionLeavesOutWhatVolleyLacks(t *testing.T) {
	f := newFixture(t, "agent: {distribution: {browser: 100, terminal: 50, file: 50}}", numbered(12), echo)
	f.mustRun("sweep.model.name=[a, b]")
	if warnings := strings.Count(strings.Join(f.logs, "\n"), "left out of the draw: browser."); warnings != 1 {
		t.Errorf("the log: %q", f.logs)
	}
	finished, _ := f.records()
	sizes := map[int]bool{}
	for pair := range slices.Chunk(finished, 2) {
		want := map[string]int{"[terminal]": 1, "[file]": 4, "[terminal file]": 5}[fmt.Sprint(pair[0].Toolsets)]
		if sizes[want] = true; len(pair[0].Tools) != want || !slices.Equal(pair[0].Toolsets, pair[1].Toolsets) {
			t.Errorf("%v with %d tools, and in the other variant %v", pair[0].Toolsets, len(pair[0].Tools), pair[1].Toolsets)
		}
	}
	if f.mustRun("sweep.model.name=[a, b]"); len(sizes) < 2 || f.server.Requests() != 24 {
		t.Errorf("sizes %v, and %d requests after a resume", sizes, f.server.Requests())
	}
	if _, err := f.run("agent.distribution=develop"); err == nil || !strings.Contains(err.Error(), `did you mean "development"`) {
		t.Errorf("got %v", err)
	}
}

func TestADistributionDrawsAProgramsOwnToolsets(t *testing.T) {
	own := Toolset{Tools: func(tools.Workspace) []agent.Tool { return nil }}
	f := newFixture(t, "agent: {distribution: {browser: 100, web: 100}}", oneRow, echo)
	_, err := f.runUnder(t.Context(), Options{Own: Extensions{Toolsets: map[string]Toolset{"browser": own, "web": own}}})
	testenv.Must(t, err)
	if finished, _ := f.records(); fmt.Sprint(finished[0].Toolsets) != "[browser web]" {
		t.Errorf("got %v", finished[0].Toolsets)
	}
}

package sessions

import (
	"fmt"
	"strings"
	"testing"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func TestTooManyEpisodesAreRefused(t *testing.T) {
	dir := t.TempDir()
	w, err := trajectory.Create(dir)
	testenv.Must(t, err)
	for i, model := range []string{"m", "oracle", "m"} {
		_, err := w.Commit(&trajectory.Record{Outcome: trajectory.Outcome{Version: trajectory.Version, ID: fmt.Sprint(i), Model: model, Status: trajectory.StatusCompleted}})
		testenv.Must(t, err)
	}
	testenv.Must(t, w.Close())
	if all, err := list(t.Context(), []string{dir, dir}, 4); err != nil || len(all) != 4 {
		t.Errorf("got %d, %v", len(all), err)
	}
	if _, err := list(t.Context(), []string{dir, dir}, 3); err == nil || !strings.Contains(err.Error(), "over 3 episodes") {
		t.Errorf("got %v", err)
	}
}

func TestALongEpisodeKeepsItsOwnWordsBeforeItsTools(t *testing.T) {
	var output strings.Builder
	for i := range 2 * maxWords {
		fmt.Fprint(&output, " w", i)
	}
	x := &Index{sessions: make([]session, 1), words: maxWords}
	x.sessions[0].count([]turn{{Role: trajectory.RoleTool, Content: output.String()}, {Role: trajectory.RoleAssistant, Content: "answer"}})
	if best, _ := x.rank("answer", nil); len(best) != 1 || len(x.sessions[0].words) != maxWords {
		t.Errorf("%d found, by %d words", len(best), len(x.sessions[0].words))
	}
}

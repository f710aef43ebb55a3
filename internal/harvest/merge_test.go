package harvest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/volley/volley/trajectory"
)

func TestNotesFillTheirRoomAndCreditEachEpisodeOnce(t *testing.T) {
	const episodes = 200
	for maxChars, want := range map[int][]string{27: {"The port is 80.", "Café open"}, 26: {"The port is 80.", "Short"}, 14: {"Café open"}} {
		from := &start{maxChars: maxChars}
		h := &harvester{Options: Options{Similarity: 0.7}, starts: []*start{from}}
		for i := range episodes {
			learned := &trajectory.Learned{}
			for _, note := range []string{"The port is 80.", "the port is 80", "Café open", "Short"} {
				learned.Notes = append(learned.Notes, trajectory.NoteChange{Action: trajectory.Added, Target: "memory", Text: note})
			}
			h.lessons = append(h.lessons, lesson{Source{Episode: fmt.Sprint(i)}, from, learned})
		}
		if got := h.mergeNotes()["memory"]; !slices.Equal(got, want) || len(h.report.Notes[0].Episodes) != episodes {
			t.Errorf("in %d characters: %q, from %d episodes", maxChars, got, len(h.report.Notes[0].Episodes))
		}
	}
}

package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/volley/volley/internal/harvest"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

func (p printer) learned(learned *trajectory.Learned) {
	if learned == nil {
		return
	}
	for _, change := range learned.Skills {
		var files strings.Builder
		for _, file := range change.Written {
			fmt.Fprintf(&files, "wrote %s (%s)\n", file.Path, text.Count(len(file.Content), "byte"))
		}
		for _, name := range change.Deleted {
			fmt.Fprintf(&files, "deleted %s\n", name)
		}
		p.section(fmt.Sprintf("skill %s: %s", change.Action, change.Name), files.String())
	}
	for _, change := range learned.Notes {
		p.section(fmt.Sprintf("note %s: %s", change.Action, change.Target), change.Text)
	}
}

// Harvested says what a harvest gathered.
func Harvested(w io.Writer, report *harvest.Report) {
	fmt.Fprintf(w, "from %d of %s\n", report.Chosen, text.Count(report.Episodes, "episode"))
	line := func(kind string, items []harvest.Item) {
		n, merged := map[harvest.Fate]int{}, 0
		for _, item := range items {
			if n[item.Fate]++; item.Fate == harvest.Kept {
				merged += len(item.Episodes)
			} else if item.Fate != harvest.Removed {
				merged += max(len(item.Episodes)-1, 0)
			}
		}
		fmt.Fprintf(w, "%-7s %d kept, %d added, %d changed, %d removed; %s merged, no room for %d\n",
			kind, n[harvest.Kept], n[harvest.Added], n[harvest.Changed], n[harvest.Removed], text.Count(merged, "duplicate"), n[harvest.NoRoom])
	}
	line("skills", report.Skills)
	line("notes", report.Notes)
}

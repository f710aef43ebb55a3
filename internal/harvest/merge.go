package harvest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/volley/volley/internal/agent/memory"
	"github.com/volley/volley/internal/agent/skills"
	"github.com/volley/volley/internal/similar"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// entry is an item while it is merged.
type entry struct {
	Item
	skill *skills.Skill
}

// pile merges one kind of item. It is given those that the runs started with, and then the episodes' changes, the best first.
type pile struct {
	all    []*entry
	byName map[string]*entry
	index  similar.Index
	alike  []*entry // by the index's numbers
}

func (h *harvester) newPile() *pile {
	return &pile{byName: map[string]*entry{}, index: similar.Index{Threshold: h.Similarity}}
}

func (p *pile) keep(e *entry) {
	if p.byName[e.Name] == nil {
		p.all, p.byName[e.Name] = append(p.all, e), e
	}
}

// revise lets the first episode that touches an item decide what becomes of it.
func (p *pile) revise(name string, from Source, fate Fate, skill *skills.Skill) (known bool) {
	e := p.byName[name]
	if e == nil {
		return false
	} else if e.Fate == Kept {
		e.Fate, e.skill = fate, skill
	}
	if e.Fate == fate {
		e.Episodes = append(e.Episodes, from)
	}
	return true
}

// like returns an item that is like e, or else nil, and then knows e.
func (p *pile) like(e *entry) *entry {
	var others strings.Builder
	main := e.Name
	if e.skill != nil {
		_, main, _ = strings.Cut(e.skill.Files[skills.MainFile], "\n---") // its name and description say little
		for _, name := range slices.Sorted(maps.Keys(e.skill.Files)) {
			if name != skills.MainFile {
				others.WriteString(text.Head(e.skill.Files[name], 16<<10) + "\n")
			}
		}
		if len(similar.Words(main)) == 0 {
			main = e.skill.Description
		}
	}
	if at, found := p.index.Add(&[2]similar.Sketch{similar.SketchOf(main), similar.SketchOf(others.String())}); found {
		return p.alike[at]
	}
	p.alike = append(p.alike, e)
	return nil
}

// merge adds new items, each unless there is one of its name or like it. It returns all items: those that the
// runs started with, and then the new ones by how many episodes wrote them.
func (p *pile) merge(added []*entry) []*entry {
	type credit struct {
		item *entry
		from Source
	}
	old, credited := len(p.all), map[credit]bool{}
	for _, e := range p.all {
		for _, from := range e.Episodes {
			credited[credit{e, from}] = true
		}
		if e.Fate != Removed {
			p.like(e)
		}
	}
	for _, e := range added {
		same := p.byName[e.Name]
		if same == nil {
			same = p.like(e)
		}
		if same == nil {
			same = e
			p.keep(e)
		} else if same.Fate != Removed && !credited[credit{same, e.Episodes[0]}] {
			same.Episodes = append(same.Episodes, e.Episodes[0])
		}
		credited[credit{same, e.Episodes[0]}] = true
	}
	slices.SortStableFunc(p.all[old:], func(a, b *entry) int {
		return cmp.Or(len(b.Episodes)-len(a.Episodes), byReward(a.Episodes[0], b.Episodes[0]))
	})
	return p.all
}

func (h *harvester) mergeSkills() skills.Library {
	p := h.newPile()
	for _, from := range h.starts {
		for _, skill := range from.skills.Sorted() {
			p.keep(&entry{Item{Name: skill.Name, Fate: Kept}, skill})
		}
	}
	var added []*entry
	for _, l := range h.lessons {
		for _, change := range l.Skills {
			if change.Action == trajectory.Removed {
				p.revise(change.Name, l.Source, Removed, nil)
			} else if skill, err := l.skills.After(change); err != nil {
				h.warn("leaving out the skill %s of episode %s: %v", text.Line(change.Name, 80), text.Line(l.Episode, 40), err)
			} else if change.Action == trajectory.Added || !p.revise(change.Name, l.Source, Changed, skill) {
				added = append(added, &entry{Item{Name: skill.Name, Fate: Added, Episodes: []Source{l.Source}}, skill})
			}
		}
	}
	library, room := skills.Library{}, h.MaxSkills
	for _, e := range p.merge(added) {
		if e.Fate != Removed && (e.Fate == Added && room == 0 || library.Add(e.skill) != nil) {
			e.Fate = NoRoom
		} else if e.Fate == Added {
			room--
		}
		h.report.Skills = append(h.report.Skills, e.Item)
	}
	return library
}

func (h *harvester) mergeNotes() memory.Notes {
	notes := memory.Notes{}
	maxChars := slices.MaxFunc(h.starts, func(a, b *start) int { return a.maxChars - b.maxChars }).maxChars
	for _, target := range memory.Targets() {
		room := maxChars + utf8.RuneCountInString(memory.Separator) // the first note has none before it
		for _, e := range h.notesOf(target) {
			switch chars := utf8.RuneCountInString(memory.Separator + e.Name); {
			case e.Fate == Removed:
			case chars > room:
				e.Fate = NoRoom
			default:
				notes[target], room = append(notes[target], e.Name), room-chars
			}
			e.Target = target
			h.report.Notes = append(h.report.Notes, e.Item)
		}
	}
	return notes
}

func (h *harvester) notesOf(target string) []*entry {
	p := h.newPile()
	for _, from := range h.starts {
		for _, note := range from.notes[target] {
			p.keep(&entry{Item: Item{Name: note, Fate: Kept}})
		}
	}
	var added []*entry
	for _, l := range h.lessons {
		for _, change := range l.Notes {
			if change.Target == target && change.Action == trajectory.Removed {
				p.revise(change.Text, l.Source, Removed, nil)
			} else if change.Target == target {
				added = append(added, &entry{Item: Item{Name: change.Text, Fate: Added, Episodes: []Source{l.Source}}})
			}
		}
	}
	return p.merge(added)
}

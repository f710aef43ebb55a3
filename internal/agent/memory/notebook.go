package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Name is that of the tool.
const Name = "memory"

// Notebook is one episode's copy of the notes. It is safe for concurrent use.
type Notebook struct {
	source   Notes
	maxChars int

	mu  sync.Mutex
	own Notes
}

// NewNotebook returns a copy of source, which it never changes.
func NewNotebook(source Notes, maxChars int) *Notebook {
	own := Notes{}
	for target, notes := range source {
		own[target] = slices.Clone(notes)
	}
	return &Notebook{source: source, maxChars: maxChars, own: own}
}

// Changes returns how the copy differs from its source.
func (b *Notebook) Changes() (changes []trajectory.NoteChange) {
	b.mu.Lock()
	defer b.mu.Unlock()
	only := func(action trajectory.Action, in, notIn Notes) {
		for _, target := range Targets() {
			others := slices.Sorted(slices.Values(notIn[target]))
			for _, note := range in[target] {
				if _, has := slices.BinarySearch(others, note); !has {
					changes = append(changes, trajectory.NoteChange{Action: action, Target: target, Text: note})
				}
			}
		}
	}
	only(trajectory.Removed, b.source, b.own)
	only(trajectory.Added, b.own, b.source)
	return changes
}

// Tool returns the tool that changes the notes.
func (b *Notebook) Tool() agent.Tool {
	const operation = `"action": {"type": "string", "enum": ["add", "replace", "remove"]},
		"content": {"type": "string", "description": "The whole new note."},
		"old_text": {"type": "string", "description": "A piece of the one note to replace or remove."}`
	return tools.Func(Name, "Add, replace or remove a note that you will see in later tasks. Space is limited. With no action, list the notes.",
		`{"type": "object", "properties": {
			"target": {"type": "string", "enum": ["memory", "user"], "description": "user is for facts about the user, and memory for all else."},
			`+operation+`,
			"operations": {"type": "array", "items": {"type": "object", "properties": {`+operation+`}, "required": ["action"]},
				"description": "Several changes, made all or none. Only their end must fit."}
		}, "required": ["target"]}`, b.call)
}

type operation struct {
	Action  string `json:"action"`
	Content string `json:"content"`
	OldText string `json:"old_text"`
}

type arguments struct {
	Target string `json:"target"`
	operation
	Operations []operation `json:"operations"`
}

type result struct {
	Success    bool     `json:"success"`
	Target     string   `json:"target"`
	Usage      string   `json:"usage"`
	EntryCount int      `json:"entry_count"`
	Entries    []string `json:"entries,omitempty"`
}

func (b *Notebook) call(_ context.Context, a arguments) (_ result, err error) {
	if !slices.Contains(Targets(), a.Target) {
		return result{}, tools.Mistakef("the target must be memory or user")
	}
	if a.operation != (operation{}) {
		a.Operations = append([]operation{a.operation}, a.Operations...)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	notes := slices.Clone(b.own[a.Target])
	for _, o := range a.Operations {
		if notes, err = o.apply(notes); err != nil {
			return result{}, err
		}
	}
	chars := Notes{a.Target: notes}.Chars(a.Target)
	if chars > b.maxChars {
		return result{}, tools.Mistakef("the notes would have %d characters, and the limit is %d: shorten this one, or replace or remove others", chars, b.maxChars)
	}
	b.own[a.Target] = notes
	done := result{Success: true, Target: a.Target, Usage: fmt.Sprintf("%d/%d characters", chars, b.maxChars), EntryCount: len(notes)}
	if len(a.Operations) == 0 {
		done.Entries = notes
	}
	return done, nil
}

func (o operation) apply(notes []string) (_ []string, err error) {
	at := len(notes)
	switch action := cmp.Or(o.Action, "add"); {
	case action == "replace" || action == "remove":
		if at, err = find(notes, strings.TrimSpace(o.OldText)); err != nil {
			return nil, err
		}
		if notes = slices.Delete(notes, at, at+1); action == "remove" {
			return notes, nil
		}
	case action != "add":
		return nil, tools.Mistakef("the action must be add, replace or remove")
	}
	switch given := Split(o.Content); {
	case len(given) != 1:
		return nil, tools.Mistakef("content must be one note, with no line that is only §")
	case !slices.Contains(notes, given[0]):
		return slices.Insert(notes, at, given[0]), nil
	}
	return notes, nil
}

// find returns the note that is piece, or else the only one that has it.
func find(notes []string, piece string) (int, error) {
	if at := slices.Index(notes, piece); at >= 0 {
		return at, nil
	}
	has := func(note string) bool { return strings.Contains(note, piece) }
	switch at := slices.IndexFunc(notes, has); {
	case piece == "":
		return 0, tools.Mistakef("old_text is missing: give a piece of the note")
	case at < 0:
		return 0, tools.Mistakef("no note has %q: call with no action to list them", text.Line(piece, 80))
	case slices.ContainsFunc(notes[at+1:], has):
		return 0, tools.Mistakef("several notes have %q: give a longer piece", text.Line(piece, 80))
	default:
		return at, nil
	}
}

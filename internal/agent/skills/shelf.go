package skills

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Options say what an episode may do with its skills.
type Options struct {
	MaxWritten int // bytes, of all the files that differ from the library's
	MaxOutput  int // about how many bytes of a file are shown at once
	// Sandbox, if set, gets a skill's files, so that its scripts can be run.
	Sandbox func(context.Context) (*env.Sandbox, error)
}

// Shelf is one episode's copy of a library. It is safe for concurrent use.
type Shelf struct {
	options Options
	source  Library

	mu  sync.Mutex
	own Library
}

// NewShelf returns a copy of source, which it never changes.
func NewShelf(source Library, options Options) *Shelf {
	own := Library{}
	maps.Copy(own, source)
	return &Shelf{options: options, source: source, own: own}
}

// Changes returns how the copy differs from its source.
func (s *Shelf) Changes() []trajectory.SkillChange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.source.changesTo(s.own)
}

func (l Library) changesTo(now Library) (changes []trajectory.SkillChange) {
	for _, skill := range now.Sorted() {
		if change := skill.changeFrom(l[skill.Name]); change != nil {
			changes = append(changes, *change)
		}
	}
	for _, skill := range l.Sorted() {
		if now[skill.Name] == nil {
			changes = append(changes, trajectory.SkillChange{Action: trajectory.Removed, Name: skill.Name, Category: skill.Category})
		}
	}
	return changes
}

func (s *Shelf) find(name string) (*Skill, error) {
	if skill := s.own[name]; skill != nil {
		return skill, nil
	}
	return nil, tools.Mistakef("there is no skill %q: %s", text.Line(name, 80), text.Suggest(name, slices.Sorted(maps.Keys(s.own))))
}

// put gives a name another skill, or with nil none, if that keeps within the limits.
func (s *Shelf) put(name string, skill *Skill) error {
	next := maps.Clone(s.own)
	if delete(next, name); skill != nil {
		if err := next.Add(skill); err != nil {
			return err
		}
	}
	written := 0
	for _, change := range s.source.changesTo(next) {
		for _, file := range change.Written {
			written += len(file.Path) + len(file.Content)
		}
	}
	if written > s.options.MaxWritten {
		return fmt.Errorf("the files that you wrote would come to %d bytes, and the limit is %d: shorten or remove some", written, s.options.MaxWritten)
	}
	s.own = next
	return nil
}

// placed tells the model where a skill's files are in the sandbox.
type placed struct {
	Path    string `json:"path,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// place copies a skill's files into the sandbox, and takes away those that it no longer has. Nothing is ever read back.
func (s *Shelf) place(ctx context.Context, name string, was, now map[string]string) (placed, error) {
	if s.options.Sandbox == nil || len(was) < 2 && len(now) < 2 {
		return placed{}, nil
	}
	sandbox, err := s.options.Sandbox(ctx)
	if err != nil {
		return placed{}, err
	}
	dir, shown := folderIn(sandbox.Layout(), name)
	for _, file := range slices.Sorted(maps.Keys(was)) {
		if _, has := now[file]; !has && err == nil {
			err = sandbox.ClearFile(ctx, path.Join(dir, file))
		}
	}
	for _, file := range slices.Sorted(maps.Keys(now)) {
		if content := now[file]; err == nil {
			if strings.HasPrefix(content, "#!") { // no interpreter's name ends in a carriage return
				content = strings.ReplaceAll(content, "\r\n", "\n")
			}
			err = sandbox.PlaceFile(ctx, path.Join(dir, file), []byte(content))
		}
	}
	if problem, ofFile := err.(*fs.PathError); ofFile { //nolint:errorlint // wrapped, it is about the host's files
		return placed{Warning: fmt.Sprintf("its files could not be put in %s: %v", shown, problem.Err)}, nil
	} else if len(now) == 0 {
		shown = ""
	}
	return placed{Path: shown}, err
}

// folderIn keeps a skill out of the workdir, which is graded. Where the sandbox
// is a folder of some machine, the model gets a path that is the same in every run.
func folderIn(layout env.Layout, name string) (dir, shown string) {
	if layout.Isolated {
		return "/tmp/skills/" + name, "/tmp/skills/" + name
	}
	dir = path.Join(layout.Scratch, "skills", name)
	shown, _ = filepath.Rel(layout.Workdir, dir) // both are absolute
	return dir, shown
}

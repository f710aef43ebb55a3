// Package skills gives an agent skills in the layout of agentskills.io. The folder is read
// once, and each episode changes only its own copy, which is in memory.
package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// MainFile holds a skill's name, description and instructions.
const MainFile = "SKILL.md"

const (
	maxName        = 64
	maxDescription = 1024
	maxFiles       = 500 // of one skill
	maxPath        = 200
)

// Skill is a checked skill. It is never changed, so episodes may share it.
type Skill struct {
	Name, Description string
	Category          string            // the folders above its own
	Files             map[string]string // by path
}

func newSkill(name, category string, files map[string]string) (*Skill, error) {
	if !isName(name) {
		return nil, fmt.Errorf("the name %q must be up to %d small letters and digits, with single hyphens between them", text.Line(name, 80), maxName)
	}
	if len(files) > maxFiles {
		return nil, fmt.Errorf("a skill may have at most %d files", maxFiles)
	}
	if err := checkPaths(slices.Sorted(maps.Keys(files))); err != nil {
		return nil, err
	}
	var front struct{ Name, Description string }
	source, _ := readable(files[MainFile])
	rest, opened := strings.CutPrefix(strings.TrimLeft(source, "\n"), "---")
	head, _, closed := strings.Cut(rest, "\n---")
	if !opened || !closed {
		return nil, errors.New("SKILL.md must start with its name and description, as YAML between two lines of ---")
	}
	if err := yaml.Unmarshal([]byte(head), &front); err != nil {
		return nil, fmt.Errorf("the head of SKILL.md is not the YAML of a name and a description (%s): put a text with a colon in quotes", text.Line(err.Error(), 200))
	}
	description := strings.Join(strings.Fields(front.Description), " ")
	switch {
	case front.Name != name:
		return nil, fmt.Errorf("SKILL.md has the name %q: make it %q, like the skill's folder", text.Line(front.Name, 80), name)
	case description == "" || utf8.RuneCountInString(description) > maxDescription:
		return nil, fmt.Errorf("SKILL.md needs a description of 1 to %d characters, which says when to use the skill", maxDescription)
	}
	return &Skill{Name: name, Description: text.Valid(description), Category: category, Files: files}, nil
}

func isName(name string) bool {
	return len(name) <= maxName && !slices.ContainsFunc(strings.Split(name, "-"), func(word string) bool {
		return word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789") != ""
	})
}

// checkPaths makes sure that files can be written below one folder, even where case is ignored.
func checkPaths(paths []string) error {
	taken := map[string]bool{}
	for _, name := range paths {
		if !isPath(name) {
			return fmt.Errorf("%q must be a short path within the skill, such as scripts/run.sh, with no part that starts with a dot", text.Line(name, 80))
		}
		if taken[strings.ToLower(name)] {
			return fmt.Errorf("%s differs from another file only in case: rename it", name)
		}
		taken[strings.ToLower(name)] = true
	}
	for _, name := range paths {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if taken[strings.ToLower(dir)] {
				return fmt.Errorf("%s cannot be both a file and a folder", dir)
			}
		}
	}
	return nil
}

func isPath(name string) bool {
	return fs.ValidPath(name) && len(name) <= maxPath && !strings.Contains("/"+name, "/.") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}

// readable returns a file as text with plain line ends, unless it is binary.
func readable(content string) (_ string, ok bool) {
	decoded := text.Decode([]byte(content))
	return strings.ReplaceAll(decoded, "\r\n", "\n"), !strings.ContainsRune(decoded, 0)
}

// Dir returns the skill's folder within a library.
func (s *Skill) Dir() string { return path.Join(s.Category, s.Name) }

// changeFrom describes the skill against what it was, which may be nil. It returns nil if they are the same.
func (s *Skill) changeFrom(was *Skill) *trajectory.SkillChange {
	change := &trajectory.SkillChange{Action: trajectory.Changed, Name: s.Name, Category: s.Category}
	if s == was {
		return nil
	} else if was == nil {
		change.Action, was = trajectory.Added, &Skill{}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		if old, had := was.Files[name]; !had || old != s.Files[name] {
			change.Written = append(change.Written, trajectory.SkillFile{Path: name, Content: s.Files[name]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was.Files)) {
		if _, has := s.Files[name]; !has {
			change.Deleted = append(change.Deleted, name)
		}
	}
	if change.Written == nil && change.Deleted == nil && s.Category == was.Category {
		return nil
	}
	return change
}

package skills

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	// MaxSkills is how many a folder may hold.
	MaxSkills  = 1000
	maxLibrary = 64 << 20
	maxEntries = 50_000 // that are looked at
	maxIndex   = 16 << 10
)

// Library holds skills by name.
type Library map[string]*Skill

// Load reads every folder below dir that has a SKILL.md. It passes over hidden
// files, and refuses a link to anything but a file within dir. An empty dir gives no skills.
func Load(dir string) (Library, error) {
	library := Library{}
	if dir == "" {
		return library, nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: name a folder with a folder for each skill", err)
	}
	defer root.Close()
	r := reader{fs: root.FS()}
	err = r.walk(".", func(name string, entry fs.DirEntry) error {
		if main, _ := root.Lstat(path.Join(name, MainFile)); main == nil {
			if info, _ := os.Stat(filepath.Join(dir, name)); entry.Type() == fs.ModeSymlink && info != nil && info.IsDir() {
				return fmt.Errorf("%s is a link to a folder: put a copy in its place", name)
			}
			return nil // it is no skill
		}
		skill, err := r.skill(name)
		if err == nil {
			err = library.Add(skill)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return fs.SkipDir
	})
	if err != nil {
		return nil, fmt.Errorf("in %s, %w", dir, err)
	}
	return library, nil
}

// reader reads a library within its limits.
type reader struct {
	fs      fs.FS
	bytes   int64
	entries int
}

func (r *reader) walk(dir string, visit func(name string, entry fs.DirEntry) error) error {
	return fs.WalkDir(r.fs, dir, func(name string, entry fs.DirEntry, err error) error {
		switch r.entries++; {
		case err != nil:
			return err
		case r.entries > maxEntries:
			return fmt.Errorf("there are over %d files: name a folder that has only skills", maxEntries)
		case name == "." || entry.Name()[0] != '.' && entry.Name() != "__pycache__":
			return visit(name, entry)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
}

func (r *reader) skill(dir string) (*Skill, error) {
	if dir == "." {
		return nil, errors.New("the folder is itself a skill: name the one above it")
	}
	files := map[string]string{}
	err := r.walk(dir, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() {
			return nil
		}
		own := strings.TrimPrefix(name, dir+"/")
		info, err := fs.Stat(r.fs, name)
		if err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a file nor a link to one among the skills: put a copy in its place", own)
		}
		if r.bytes += info.Size(); r.bytes > maxLibrary {
			return fmt.Errorf("with %s the skills come to over %d MiB: put large files in the sandbox's image", own, maxLibrary>>20)
		}
		content, err := fs.ReadFile(r.fs, name)
		files[own] = string(content)
		return err
	})
	if err != nil {
		return nil, err
	}
	category, name := path.Split(dir)
	return newSkill(name, strings.TrimSuffix(category, "/"), files)
}

// Add adds a skill, unless its name or its folder is another's.
func (l Library) Add(skill *Skill) error {
	if other := l[skill.Name]; other != nil {
		return fmt.Errorf("there is a skill of that name already, in %s", other.Dir())
	}
	if len(l) >= MaxSkills {
		return fmt.Errorf("there may be at most %d skills", MaxSkills)
	}
	own := strings.ToLower(skill.Dir()) + "/"
	for _, other := range l {
		if theirs := strings.ToLower(other.Dir()) + "/"; strings.HasPrefix(own, theirs) || strings.HasPrefix(theirs, own) {
			return errors.New("a skill and a category cannot share a folder: choose another name")
		}
	}
	l[skill.Name] = skill
	return nil
}

// Sorted returns the skills by name.
func (l Library) Sorted() []*Skill {
	return slices.SortedFunc(maps.Values(l), func(a, b *Skill) int { return strings.Compare(a.Name, b.Name) })
}

// Digest changes whenever a skill does. It is empty if there are none.
func (l Library) Digest() string {
	if len(l) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, skill := range l.Sorted() {
		for _, name := range slices.Sorted(maps.Keys(skill.Files)) {
			fmt.Fprintf(hash, "%q %d\n%s", path.Join(skill.Dir(), name), len(skill.Files[name]), skill.Files[name])
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// After returns a skill as a change that added or changed it left it. A record may come from anywhere, so all is checked.
func (l Library) After(change trajectory.SkillChange) (*Skill, error) {
	files := map[string]string{}
	if was := l[change.Name]; change.Action == trajectory.Changed {
		if was == nil {
			return nil, errors.New("the skill that it changed is gone")
		}
		maps.Copy(files, was.Files)
	}
	for _, name := range change.Deleted {
		delete(files, name)
	}
	for _, file := range change.Written {
		files[file.Path] = file.Content
	}
	if change.Category != "" && (!isPath(change.Category) || strings.Contains(strings.ToLower(change.Category), "skill.md")) {
		return nil, fmt.Errorf("the category %q must be a plain name, such as data-science", text.Line(change.Category, 80))
	}
	return newSkill(change.Name, change.Category, files)
}

// Prompt returns a paragraph for the system message, with an index of the skills.
func (l Library) Prompt() string {
	var b strings.Builder
	b.WriteString("Skills are instructions for one kind of task. When you have worked out a way that would help again, save it with skill_manage.")
	if len(l) > 0 {
		b.WriteString(" If one of these fits your task, read it with skill_view before you start:")
	}
	for i, skill := range l.Sorted() {
		if b.Len() > maxIndex {
			fmt.Fprintf(&b, "\nskills_list has %d more.", len(l)-i)
			break
		}
		fmt.Fprintf(&b, "\n- %s: %s", skill.Name, skill.Description)
	}
	return b.String()
}

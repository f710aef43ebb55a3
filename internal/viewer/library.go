// Package viewer shows runs in a browser: served, or written as one file.
//
// Pages are made by html/template from plain values, so all that comes from a model, a tool or a dataset is
// escaped by construction. A page's whole state is in its address.
package viewer

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// maxDepth is how far below a folder its runs are looked for.
const maxDepth = 3

// Library is the runs that a viewer shows. A request names one of them, and never a path.
type Library struct {
	paths []string

	mu    sync.Mutex
	byDir map[string]*run // by absolute path. A run keeps its name for good, so that links hold
	taken map[string]bool
}

// Open takes run folders, and folders of them, which may be empty as yet.
func Open(paths []string) (*Library, error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("there is no folder %s: name one that `volley run` wrote, such as runs/NAME, or one that holds runs", path)
		}
	}
	return &Library{paths: paths, byDir: map[string]*run{}, taken: map[string]bool{}}, nil
}

// Len returns how many runs there are now.
func (l *Library) Len() int { return len(l.runs()) }

// runs looks again each time, so that it finds those that have started since.
func (l *Library) runs() (all []*run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	listed := map[*run]bool{}
	for _, path := range l.paths {
		for _, folder := range findRuns(path, maxDepth) {
			if r := l.admit(folder); !listed[r] {
				all, listed[r] = append(all, r), true
			}
		}
	}
	return all
}

func (l *Library) admit(folder *trajectory.Run) *run {
	dir, _ := filepath.Abs(folder.Dir()) // it has just been opened
	if l.byDir[dir] == nil {
		name := filepath.Base(dir)
		for n := 2; l.taken[name]; n++ {
			name = fmt.Sprint(filepath.Base(dir), "~", n)
		}
		l.byDir[dir], l.taken[name] = newRun(name, folder), true
	}
	return l.byDir[dir]
}

// findRuns follows no link below the folder that it is given.
func findRuns(dir string, depth int) (found []*trajectory.Run) {
	if folder, err := trajectory.Open(dir); err == nil {
		return []*trajectory.Run{folder}
	}
	var entries []fs.DirEntry
	if depth > 0 {
		entries, _ = os.ReadDir(dir) // a folder that cannot be read has no runs to show
	}
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			found = append(found, findRuns(filepath.Join(dir, entry.Name()), depth-1)...)
		}
	}
	return found
}

func (l *Library) find(name string) (*run, error) {
	var names []string
	for _, r := range l.runs() {
		if names = append(names, r.name); r.name == name {
			return r, nil
		}
	}
	return nil, notFound("There is no run %q: %s", text.Line(name, 80), text.Suggest(name, names))
}

package datasets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/tree"
)

const (
	harborDepth = 3        // how far below a dataset's folder tasks are looked for
	maxTaskText = 16 << 20 // of task.toml and instruction.md
)

// IsHarbor reports whether a dataset's path names Harbor task folders.
func IsHarbor(path string) bool {
	folders, err := harborFolders(path)
	return len(folders) > 0 || err != nil
}

// harborFolder is a task's folder, and the id that it goes by.
type harborFolder struct{ dir, id string }

func exists(parts ...string) bool {
	_, err := os.Stat(filepath.Join(parts...))
	return err == nil
}

// harborFolders returns the tasks in a folder, or in those that a glob matches. An id
// is the folder's name, so that it is the same alone and among others, or else its path.
func harborFolders(path string) (folders []harborFolder, err error) {
	roots := []string{path}
	if !IsFile(path) {
		return nil, nil
	} else if !exists(path) {
		roots, _ = filepath.Glob(path)
	}
	var dirs []string
	for _, root := range roots {
		if dirs, err = findTasks(dirs, root, harborDepth); err != nil {
			return nil, err
		}
	}
	names := map[string]int{}
	for _, dir := range dirs {
		absolute, _ := filepath.Abs(dir)
		folders = append(folders, harborFolder{dir, filepath.Base(absolute)})
		names[filepath.Base(absolute)]++
	}
	for i, folder := range folders {
		if base := filepath.Dir(roots[0]); names[folder.id] > 1 {
			if len(roots) == 1 {
				base = roots[0]
			}
			folders[i].id, _ = filepath.Rel(base, folder.dir)
		}
	}
	return folders, nil
}

func findTasks(found []string, dir string, depth int) (_ []string, err error) {
	switch {
	case exists(dir, "task.toml"):
		return append(found, dir), nil
	case exists(dir, "task.yaml") && exists(dir, "run-tests.sh"):
		return nil, fmt.Errorf("%s is a task of Terminal-Bench 1: convert it with `harbor tasks migrate`", dir)
	case exists(dir, "instruction.md") && exists(dir, "tests"):
		return nil, fmt.Errorf("%s looks like a Harbor task, but has no task.toml: add one, which may be empty", dir)
	}
	entries, _ := os.ReadDir(dir) // a file has none
	for _, entry := range entries {
		if depth > 0 && !entry.Type().IsRegular() && entry.Name()[0] != '.' {
			if found, err = findTasks(found, filepath.Join(dir, entry.Name()), depth-1); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// unsupported names what a task needs and volley lacks.
type unsupported string

func (u unsupported) Error() string {
	return fmt.Sprintf("the task needs %s, which volley does not support: leave such tasks out with dataset.skip_unsupported: true", string(u))
}

// canary matches the leading lines that mark a benchmark for those who filter training data. Harbor does not send them.
var canary = text.Pattern(`(?i)\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+(?:[ \t]*\n)*`)

// load reads a task. Its row has a digest of the whole folder, so that an edited task is another task.
func (f harborFolder) load(allowEnv []string) (entry, error) {
	var config harborConfig
	source, err := readText(f.dir, "task.toml")
	if err != nil {
		return entry{}, err
	}
	if err := toml.Unmarshal([]byte(source), &config); err != nil {
		place := filepath.Join(f.dir, "task.toml")
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := at.Position()
			place += fmt.Sprint(":", line)
		}
		return entry{}, fmt.Errorf("%s: %s: mend it", place, strings.TrimPrefix(err.Error(), "toml: "))
	}
	instruction, missing := readText(f.dir, "instruction.md")
	instruction = canary().ReplaceAllString(instruction, "")
	var digest string
	if missing == nil { // else the task cannot run, and what is too large to read is too large to hash
		if digest, err = tree.Digest(f.dir); err != nil {
			return entry{}, err
		}
	}
	row, err := jsontext.Marshal(struct {
		ID          string         `json:"id"`
		Name        string         `json:"name,omitempty"`
		Instruction string         `json:"instruction"`
		Metadata    map[string]any `json:"metadata"` // free-form
		Digest      string         `json:"digest"`
	}{f.id, config.Task.Name, instruction, config.Metadata, digest})
	if err != nil {
		return entry{}, fmt.Errorf("%s: the metadata cannot be kept as JSON (%w): mend it", f.dir, err)
	}
	e := entry{task: &Task{Row: row, Place: f.dir}}
	if feature := config.unsupported(f.dir); feature != "" {
		e.problem = feature
	} else if e.problem = missing; missing == nil {
		e.problem = config.fill(e.task, f.dir, allowEnv)
	}
	return e, nil
}

func readText(dir, name string) (string, error) {
	path := filepath.Join(dir, name)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	switch info, err := root.Stat(name); { // a link may not lead out of the task
	case errors.Is(err, fs.ErrNotExist), err == nil && !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is missing: mend the task", path)
	case err == nil && info.Size() > maxTaskText:
		return "", text.TooLarge(path, maxTaskText)
	}
	data, err := root.ReadFile(name)
	if err != nil {
		return "", fmt.Errorf("%s: %w", dir, err)
	}
	return strings.ReplaceAll(text.Decode(data), "\r\n", "\n"), nil
}

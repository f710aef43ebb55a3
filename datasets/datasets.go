// Package datasets turns the rows of a file into tasks, one at a time.
package datasets

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/trajectory"
)

// Config is the dataset section of a job. All but Path and Limit are templates over
// a row's columns. An empty one falls back to the usual column, if there is one.
type Config struct {
	Path     string `yaml:"path"`
	Limit    int    `yaml:"limit,omitempty"` // use only this many rows; 0 for all
	ID       string `yaml:"id,omitempty"`
	Prompt   string `yaml:"prompt,omitempty"`
	Target   string `yaml:"target,omitempty"`
	Image    string `yaml:"image,omitempty"`
	Files    Files  `yaml:"files,omitempty"`
	Setup    string `yaml:"setup,omitempty"`
	Solution string `yaml:"solution,omitempty"`
}

// Files describes files to put in a sandbox. In YAML it is a map, or one template.
type Files struct {
	Named map[string]string // contents by name; both are templates
	From  string            // a template that gives an object of contents by name
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (f *Files) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&f.From)
	}
	return node.Decode(&f.Named)
}

// MarshalYAML implements [yaml.Marshaler].
func (f Files) MarshalYAML() (any, error) {
	if f.From != "" {
		return f.From, nil
	}
	return f.Named, nil
}

// Task is one row, made ready to run.
type Task struct {
	ID       string
	Hash     string // of the row's content, whatever its spacing or order of keys
	Place    string // file:line
	Row      json.RawMessage
	Messages []trajectory.Message // the prompt
	Target   *string              // nil if the row has none
	Image    string               // empty for the job's
	Files    map[string]string
	Setup    string
	Solution string
}

// Tasks yields the dataset's tasks in order, and ends after its first error, which
// names the place. It keeps only a few bytes for each row, to tell ids apart.
func Tasks(config Config) iter.Seq2[*Task, error] {
	return func(yield func(*Task, error) bool) {
		if err := read(config, func(task *Task) bool { return yield(task, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func read(config Config, yield func(*Task) bool) error {
	mapping, err := compile(config)
	if err != nil {
		return err
	}
	f, err := open(config.Path)
	if err != nil {
		return err
	}
	defer f.close()
	rows, seen := newJSONRows(f), register{}
	for n := 0; config.Limit == 0 || n < config.Limit; n++ {
		r, err := rows.next()
		if errors.Is(err, io.EOF) && r.line == 0 {
			if n == 0 {
				return fmt.Errorf(`%s has no rows: write one on each line, like {"prompt": "..."}`, config.Path)
			}
			return nil
		}
		task := &Task{Row: r.json, Place: fmt.Sprintf("%s:%d", config.Path, r.line)}
		if err == nil {
			err = mapping.fill(task)
		}
		if err == nil {
			err = seen.name(task, r.line)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", task.Place, err)
		}
		if !yield(task) {
			return nil
		}
	}
	return nil
}

// register maps a hash of each given id to its line, and of each row without one to its count.
type register map[[12]byte]int32

// name refuses an id that was given before. A task with none is named by its
// content and occurrence, so that it keeps its id when the rows are reordered.
func (r register) name(task *Task, line int) error {
	key := func(kind, s string) [12]byte {
		sum := sha256.Sum256([]byte(kind + s))
		return [12]byte(sum[:])
	}
	if task.ID == "" {
		content := key("row", task.Hash)
		r[content]++
		task.ID = fmt.Sprintf("%.12s-%d", task.Hash, r[content])
		return nil
	}
	id := key("id", task.ID)
	if first, ok := r[id]; ok {
		return fmt.Errorf("the id %q is also on line %d: give each row its own, or build one with dataset.id", task.ID, first)
	}
	r[id] = int32(line)
	return nil
}

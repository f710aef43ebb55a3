// Package configs holds the example jobs, so that the binary can write them out.
package configs

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/volley/volley/internal/text"
)

//go:embed *.yaml *.jsonl
var files embed.FS

// Example is a job file with its data.
type Example struct {
	Name      string
	About     string
	Arguments string // for volley run, to try it without a model
	Files     []string
}

// Examples returns the examples, simplest first.
func Examples() []Example {
	examples := []Example{
		{Name: "quickstart", About: "eight small shell tasks with scripted replies; needs no model, key or Docker"},
		{Name: "gsm8k", About: "word problems, scored by their last number", Arguments: " --agent oracle"},
		{Name: "humaneval", About: "Python functions, scored by running their tests", Arguments: " --agent oracle"},
	}
	for i := range examples {
		e := &examples[i]
		e.Arguments = e.Name + ".yaml" + e.Arguments
		e.Files, _ = fs.Glob(files, e.Name+".*")
	}
	return examples
}

// Write puts the named example in dir. It writes nothing if that would replace a different file.
func Write(name, dir string) (Example, error) {
	var names []string
	for _, example := range Examples() {
		if names = append(names, example.Name); example.Name == name {
			return example, write(example.Files, dir)
		}
	}
	return Example{}, fmt.Errorf("there is no example %q: %s", name, text.Suggest(name, names))
}

func write(names []string, dir string) error {
	contents := map[string][]byte{}
	for _, name := range names {
		path := filepath.Join(dir, name)
		contents[path], _ = files.ReadFile(name)
		if existing, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) && !bytes.Equal(existing, contents[path]) {
			return fmt.Errorf("%s exists already, so nothing was written: move it, or use another folder", path)
		}
	}
	for path, content := range contents {
		if err := os.WriteFile(path, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

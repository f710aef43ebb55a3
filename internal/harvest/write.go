package harvest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/volley/volley/internal/agent/memory"
	"github.com/volley/volley/internal/agent/skills"
)

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is in use, and a harvest replaces nothing: give --out a new or empty folder", dir)
	}
	return nil
}

// write makes only new files, and only below dir. If it fails, it takes away the folders that it made there.
func write(dir string, library skills.Library, notes memory.Notes, report *Report) (err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range []string{"skills", "memory"} {
		if err := root.Mkdir(name, 0o777); err != nil {
			return fmt.Errorf("in %s, %w", dir, err)
		}
		defer func() {
			if err != nil {
				_ = root.RemoveAll(name)
			}
		}()
	}
	files := map[string]string{}
	for _, skill := range library {
		for name, content := range skill.Files {
			files[path.Join("skills", skill.Dir(), name)] = content
		}
	}
	for _, target := range memory.Targets() {
		if name, content := notes.File(target); content != "" {
			files["memory/"+name] = content + "\n"
		}
	}
	for name, content := range files {
		if err := create(root, name, content); err != nil {
			return err
		}
	}
	listed, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	return create(root, "harvest.json", string(listed)+"\n") // last, so that it marks a whole folder
}

func create(root *os.Root, name, content string) error {
	mode := fs.FileMode(0o666)
	if strings.HasPrefix(content, "#!") {
		mode = 0o777
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return fmt.Errorf("in %s, %w", root.Name(), err)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("in %s, %w", root.Name(), err)
	}
	_, err = file.WriteString(content)
	return cmp.Or(err, file.Close())
}

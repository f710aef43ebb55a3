package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Files is a set of files whose names and contents are templates.
type Files struct {
	names, contents []*Template
	from            *Template
}

// ParseFiles checks templates by name, and from, which if set gives a whole object of files.
func ParseFiles(named map[string]string, from string) (*Files, error) {
	f := &Files{}
	for _, source := range slices.Sorted(maps.Keys(named)) {
		name, nameErr := Parse(source)
		content, contentErr := Parse(named[source])
		if err := errors.Join(nameErr, contentErr); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		f.names, f.contents = append(f.names, name), append(f.contents, content)
	}
	var err error
	if from != "" {
		f.from, err = Parse(from)
	}
	return f, err
}

// Render returns each file's content by its name.
func (f *Files) Render(s *Scope) (map[string]string, error) {
	var files map[string]string
	if f.from != nil {
		raw, err := f.from.JSON(s)
		if err != nil {
			return nil, err
		}
		if json.Unmarshal(raw, &files) != nil {
			return nil, errors.New(`this must give an object of names and texts, such as {"a.txt": "hello"}`)
		}
	}
	for i := range f.names {
		name, nameErr := f.names[i].Render(s)
		content, contentErr := f.contents[i].Render(s)
		if err := errors.Join(nameErr, contentErr); err != nil {
			return nil, err
		}
		if files == nil {
			files = map[string]string{}
		}
		files[name] = content
	}
	for name := range files {
		if base := path.Base(name); base == "." || base == ".." || strings.HasSuffix(name, "/") || strings.ContainsRune(name, 0) {
			return nil, fmt.Errorf("%q is not the name of a file", name)
		}
	}
	return files, nil
}

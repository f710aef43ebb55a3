package datasets

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
)

// field is one part of a task: a template, or else the first of the usual columns.
type field struct {
	key      string
	source   string
	columns  []string
	template *expr.Template
}

// mapping is a Config, compiled.
type mapping struct {
	id, prompt, target, image, setup, solution field
	files                                      *expr.Files
}

func compile(c Config) (*mapping, error) {
	m := &mapping{
		id:       field{key: "id", source: c.ID, columns: []string{"id", "task_id", "instance_id"}},
		prompt:   field{key: "prompt", source: c.Prompt, columns: []string{"prompt", "question", "instruction", "problem", "messages"}},
		target:   field{key: "target", source: c.Target, columns: []string{"target", "answer"}},
		image:    field{key: "image", source: c.Image, columns: []string{"docker_image"}},
		setup:    field{key: "setup", source: c.Setup},
		solution: field{key: "solution", source: c.Solution},
	}
	var err error
	for _, f := range []*field{&m.id, &m.prompt, &m.target, &m.image, &m.setup, &m.solution} {
		parse := expr.Parse
		if f == &m.setup || f == &m.solution {
			parse = expr.ParseShell
		}
		if f.source != "" {
			if f.template, err = parse(f.source); err != nil {
				return nil, fmt.Errorf("dataset.%s: %w", f.key, err)
			}
		}
	}
	if m.files, err = expr.ParseFiles(c.Files.Named, c.Files.From); err != nil {
		return nil, fmt.Errorf("dataset.files: %w", err)
	}
	return m, nil
}

// value returns the field as JSON, or nil if the row has none.
func (f *field) value(row *expr.Scope) (json.RawMessage, error) {
	if f.template == nil {
		return usualColumn(row, f.columns), nil
	}
	if row.Field(f.source) != nil {
		return nil, fmt.Errorf(`dataset.%s is the plain text %q: to use that column, write "{{ %s }}"`, f.key, f.source, f.source)
	}
	raw, err := f.template.JSON(row)
	if err != nil {
		return nil, fmt.Errorf("dataset.%s: %w", f.key, err)
	}
	return raw, nil
}

// usualColumn forgives another case and stray spaces in a column's name.
func usualColumn(row *expr.Scope, columns []string) json.RawMessage {
	if len(columns) == 0 {
		return nil
	}
	names := row.Names()
	for _, column := range columns {
		raw := row.Field(column)
		for i := 0; raw == nil && i < len(names); i++ {
			if strings.EqualFold(strings.TrimSpace(names[i]), column) {
				raw = row.Field(names[i])
			}
		}
		if raw != nil && string(raw) != "null" {
			return raw
		}
	}
	return nil
}

// fill completes a task from its Row. It leaves ID empty if the row gives none.
func (m *mapping) fill(task *Task) error {
	row, err := expr.NewScope(task.Row)
	if err != nil {
		return err
	}
	values := map[*field]json.RawMessage{}
	for _, f := range []*field{&m.id, &m.prompt, &m.target, &m.image, &m.setup, &m.solution} {
		if values[f], err = f.value(row); err != nil {
			return err
		}
	}
	task.ID, task.Image = expr.Text(values[&m.id]), strings.TrimSpace(expr.Text(values[&m.image]))
	task.Setup, task.Solution = expr.Text(values[&m.setup]), expr.Text(values[&m.solution])
	if values[&m.target] != nil {
		task.Target = new(expr.Text(values[&m.target]))
	}
	if values[&m.id] != nil && strings.TrimSpace(task.ID) == "" {
		return errors.New("the id is empty: give the row one, or build one with dataset.id")
	}
	if values[&m.prompt] == nil {
		return noPrompt(row, m.prompt.columns)
	}
	if task.Messages, err = parsePrompt(values[&m.prompt]); err != nil {
		return err
	}
	if task.Files, err = m.files.Render(row); err != nil {
		return fmt.Errorf("dataset.files: %w", err)
	}
	task.Hash, err = hashRow(task.Row)
	return err
}

func noPrompt(row *expr.Scope, columns []string) error {
	names := row.Names()
	for _, column := range columns {
		if string(row.Field(column)) == "null" {
			return fmt.Errorf("the row's %s is null: fill it in, or remove the row", column)
		}
	}
	cure := `name one with dataset.prompt: "{{ COLUMN }}"`
	if len(names) == 1 && bytes.HasPrefix(row.Field(names[0]), []byte("[{")) {
		cure = fmt.Sprintf("if the rows are in %q, make that list the whole file", names[0])
	}
	return fmt.Errorf("the row has no prompt, question, instruction, problem or messages (its columns are: %s): %s",
		text.Line(strings.Join(names, ", "), 300), cure)
}

func hashRow(raw json.RawMessage) (string, error) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(value) // with its keys sorted
	return hex.EncodeToString(hash.Sum(nil)[:16]), err
}

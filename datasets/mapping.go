package datasets

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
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
	Config
	id, prompt, choices, target, image, workdir, setup, solution field
	files                                                        *expr.Files
	where                                                        *expr.Expr
}

func compile(c Config) (*mapping, error) {
	m := &mapping{
		Config:   c,
		id:       field{key: "id", source: c.ID, columns: []string{"id", "task_id", "instance_id"}},
		prompt:   field{key: "prompt", source: c.Prompt, columns: []string{"prompt", "question", "instruction", "problem", "problem_statement", "messages"}},
		choices:  field{key: "choices", source: c.Choices, columns: []string{"choices", "options"}},
		target:   field{key: "target", source: c.Target, columns: []string{"target", "answer", "answerKey"}},
		image:    field{key: "image", source: c.Image, columns: []string{"docker_image"}},
		workdir:  field{key: "workdir", source: c.Workdir},
		setup:    field{key: "setup", source: c.Setup},
		solution: field{key: "solution", source: c.Solution},
	}
	var err error
	for _, f := range []*field{&m.id, &m.prompt, &m.choices, &m.target, &m.image, &m.workdir, &m.setup, &m.solution} {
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
	if c.Where != "" {
		if m.where, err = expr.Compile(expr.Unbraced(c.Where)); err != nil {
			return nil, fmt.Errorf("dataset.where: %w", err)
		}
	}
	if c.TargetIs != "" && !slices.Contains(namings, c.TargetIs) {
		return nil, fmt.Errorf("dataset.target_is cannot be %q: %s", c.TargetIs, text.Suggest(c.TargetIs, namings))
	}
	return m, nil
}

// value returns the field as JSON, or nil if the row has none.
func (f *field) value(row *expr.Scope) (json.RawMessage, error) {
	if f.template == nil {
		return firstOf(row, f.columns...), nil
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

// firstOf returns the first of the columns that the row has a value in.
func firstOf(row *expr.Scope, columns ...string) json.RawMessage {
	for _, column := range columns {
		if raw := row.Column(column); raw != nil && string(raw) != "null" {
			return raw
		}
	}
	return nil
}

// fill gives a task all that its row and the job say, but for the prompt. What the job
// says beats what the task has already. It leaves ID empty if the row gives none.
func (m *mapping) fill(task *Task, row *expr.Scope) (err error) {
	values := map[*field]json.RawMessage{}
	for _, f := range []*field{&m.id, &m.choices, &m.target, &m.image, &m.workdir, &m.setup, &m.solution} {
		if values[f], err = f.value(row); err != nil {
			return err
		}
	}
	fillSWEBench(task, row)
	if task.ID = expr.Text(values[&m.id]); values[&m.id] != nil && strings.TrimSpace(task.ID) == "" {
		return errors.New("the id is empty: give the row one, or build one with dataset.id")
	}
	if image := strings.TrimSpace(expr.Text(values[&m.image])); image != "" {
		task.Sandbox.Image, task.Sandbox.Derived, task.Sandbox.Build = image, false, ""
	}
	if workdir := expr.Text(values[&m.workdir]); path.IsAbs(workdir) {
		task.Sandbox.Workdir = path.Clean(workdir)
	} else if workdir != "" {
		return fmt.Errorf("dataset.workdir is %q: give an absolute path", text.Line(workdir, 80))
	}
	task.Setup, task.Solution = expr.Text(values[&m.setup]), cmp.Or(expr.Text(values[&m.solution]), task.Solution)
	if values[&m.target] != nil {
		task.Target = new(expr.Text(values[&m.target]))
	}
	if err := m.fillChoices(task, row, values[&m.choices], values[&m.target]); err != nil {
		return err
	}
	if task.Files, err = m.files.Render(row); err != nil {
		return fmt.Errorf("dataset.files: %w", err)
	}
	task.Hash, err = hashRow(row)
	return err
}

// ask gives a task its prompt.
func (m *mapping) ask(task *Task, row *expr.Scope) error {
	prompt, err := m.prompt.value(row)
	if err != nil {
		return err
	}
	if prompt == nil {
		return noPrompt(row, m.prompt.columns)
	}
	if cell := []byte(expr.Text(prompt)); bytes.Equal(prompt, row.Column("messages")) && json.Valid(cell) && bytes.ContainsRune(cell, '{') { // a table holds the list as text
		var compact bytes.Buffer
		_ = json.Compact(&compact, cell)
		prompt = compact.Bytes()
	}
	if task.Messages, err = parsePrompt(prompt); err != nil {
		return err
	}
	if shown := m.prompt.template != nil && slices.ContainsFunc(append([]string{"A"}, m.choices.columns...), m.prompt.template.Uses); !shown {
		task.Messages[len(task.Messages)-1].Content += lettered(task.Choices)
	}
	return nil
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

// hashRow is part of the stored format. It hashes the row as encoding/json would write it, with its names folded.
func hashRow(row *expr.Scope) (string, error) {
	names := row.Names()
	columns := make(map[string]json.RawMessage, len(names))
	for _, name := range names {
		if folded := expr.Fold(name); row.Field(folded) == nil && columns[folded] == nil {
			columns[folded] = row.Field(name)
		} else {
			columns[name] = row.Field(name)
		}
	}
	written := make([]byte, 0, 512)
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		quoted, _ := json.Marshal(name)
		value, err := canonical(columns[name])
		if err != nil {
			return "", err
		}
		written = append(append(append(append(written, ','), quoted...), ':'), value...)
	}
	sum := sha256.Sum256(slices.Concat([]byte("{"), bytes.TrimPrefix(written, []byte(",")), []byte("}\n")))
	return hex.EncodeToString(sum[:16]), nil
}

// canonical writes a value with its keys sorted, and its strings escaped in one way.
func canonical(raw json.RawMessage) ([]byte, error) {
	if !slices.ContainsFunc(raw, func(b byte) bool { return b > '~' || strings.IndexByte(`\<>&{[`, b) >= 0 }) {
		return raw, nil
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

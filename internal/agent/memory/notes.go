// Package memory gives an agent short notes that outlast its task. They are read
// once, and each episode changes only its own copy.
package memory

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/volley/volley/internal/text"
)

const (
	// DefaultChars is the usual limit of each target's notes.
	DefaultChars = 2200
	// Separator stands between the notes in a file.
	Separator = "\n§\n"
)

// Notes holds a list of notes for each target.
type Notes map[string][]string

// Targets returns what notes can be about: the work, and the user.
func Targets() []string { return []string{"memory", "user"} }

// File returns the name and the content of the file that keeps a target's notes.
func (n Notes) File(target string) (name, content string) {
	return strings.ToUpper(target) + ".md", strings.Join(n[target], Separator)
}

// Chars returns how much of its limit a target uses.
func (n Notes) Chars(target string) int {
	_, content := n.File(target)
	return utf8.RuneCountInString(content)
}

// Load reads MEMORY.md and USER.md, either of which may be absent, and follows no link out of dir. An empty dir gives no notes.
func Load(dir string, maxChars int) (Notes, error) {
	notes := Notes{}
	if dir == "" {
		return notes, nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: name a folder with MEMORY.md or USER.md", err)
	}
	defer root.Close()
	for _, target := range Targets() {
		name, _ := notes.File(target)
		info, err := root.Stat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil || !info.Mode().IsRegular() {
			return nil, fmt.Errorf("in %s, %s is neither a file nor a link to one in that folder: put a copy in its place", dir, name)
		}
		tooLong := fmt.Errorf("in %s, %s has over %d characters: shorten it, or raise max_chars", dir, name, maxChars)
		if info.Size() > int64(maxChars)*utf8.UTFMax+4096 {
			return nil, tooLong
		}
		data, err := root.ReadFile(name)
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", dir, err)
		}
		if notes[target] = Split(text.Decode(data)); notes.Chars(target) > maxChars {
			return nil, tooLong
		}
	}
	return notes, nil
}

// Split returns the distinct notes in a text, where a line with only § parts them.
func Split(content string) (notes []string) {
	var note strings.Builder
	seen := map[string]bool{"": true}
	for line := range strings.Lines(text.Valid(content) + Separator) {
		if strings.TrimSpace(line) != "§" {
			note.WriteString(strings.TrimRight(line, "\r\n") + "\n")
			continue
		}
		if whole := strings.TrimSpace(note.String()); !seen[whole] {
			notes, seen[whole] = append(notes, whole), true
		}
		note.Reset()
	}
	return notes
}

// Digest changes whenever a note does. It is empty if there are none.
func (n Notes) Digest() string {
	if len(n["memory"])+len(n["user"]) == 0 {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q%q", n["memory"], n["user"])))
}

// Prompt returns a paragraph for the system message, with the notes.
func (n Notes) Prompt(maxChars int) string {
	prompt := "With the memory tool you can keep short notes for later tasks. Save facts that will stay true, and not this task's progress."
	for i, about := range []string{"Your notes", "Your notes about the user"} {
		if _, content := n.File(Targets()[i]); content != "" {
			prompt += fmt.Sprintf("\n\n%s, as they were when this task began (%d of %d characters):\n%s", about, n.Chars(Targets()[i]), maxChars, content)
		}
	}
	return prompt
}

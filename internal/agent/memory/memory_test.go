package memory

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
)

func TestNotesKeepWithinTheirLimit(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"MEMORY.md": "\uFEFFred fox\r\n§\r\nred hen\r\n"})
	notes, err := Load(dir, 30)
	testenv.Must(t, err)
	book := NewNotebook(notes, 30)
	for _, step := range [][2]string{
		{`"action":"add","content":"red fox"`, `"usage":"17/30 characters","entry_count":2}`},
		{`"action":"add","content":"a note that is too long"`, "the limit is 30"},
		{`"action":"add","content":"a\n§\nb"`, "one note"},
		{`"action":"remove","old_text":"red"`, "several notes"},
		{`"action":"remove"`, "old_text is missing"},
		{`"operations":[{"action":"remove","old_text":"fox"},{"action":"remove","old_text":"owl"}]`, "no note has"},
		{`"operations":"all"`, "must be a list"},
		{`"operations":[{"action":"add","content":"a rather long one"},{"action":"replace","old_text":"fox","content":"é"},{"action":"remove","old_text":"hen"}]`, "21/30"},
		{`"action":null`, `"entries":["é","a rather long one"]`},
	} {
		if got, err := book.Tool().Call(t.Context(), json.RawMessage(`{"target":"memory",`+step[0]+"}")); err != nil || !strings.Contains(got, step[1]) {
			t.Errorf("%s: got %s, %v", step[0], got, err)
		}
	}
	if got := book.Changes(); len(got) != 4 || got[1].Action != "removed" || got[2].Text != "é" || !slices.Equal(notes["memory"], []string{"red fox", "red hen"}) {
		t.Errorf("got %s, from %q", jsontext.String(got), notes)
	}
	if _, err := Load(dir, 10); err == nil || !strings.Contains(err.Error(), "raise max_chars") {
		t.Errorf("got %v", err)
	}
	other := t.TempDir()
	testenv.Must(t, os.Symlink(filepath.Join(dir, "MEMORY.md"), filepath.Join(other, "USER.md")))
	if _, err := Load(other, 30); err == nil {
		t.Error("a link led out of the folder")
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("a\r\n § \n§b\n\n§\na")
	f.Add("0\r\r\n0")
	f.Fuzz(func(t *testing.T, content string) {
		notes := Notes{"user": Split(content)}
		if _, file := notes.File("user"); !slices.Equal(Split(file), notes["user"]) {
			t.Errorf("%q came back as %q", notes["user"], Split(file))
		}
	})
}

package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/volley/volley/internal/text"
)

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type writeResult struct {
	BytesWritten int `json:"bytes_written"`
}

func writeFile() *builtin {
	return define("write_file", "Create a file, or replace all of it. Missing folders are made.",
		`{"type": "object", "properties": {
			"path": {"type": "string"},
			"content": {"type": "string"}
		}, "required": ["path", "content"]}`,
		func(ctx context.Context, p place, a writeArguments) (writeResult, error) {
			return writeResult{len(a.Content)}, p.WriteFile(ctx, a.Path, []byte(a.Content))
		})
}

type patchArguments struct {
	Mode       string `json:"mode"`
	Path       string `json:"path"`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`
}

type patchResult struct {
	Success bool   `json:"success"`
	Diff    string `json:"diff"`
}

func patch() *builtin {
	return define("patch", "Replace a piece of text in a file, and get the diff.",
		`{"type": "object", "properties": {
			"mode": {"type": "string", "enum": ["replace"]},
			"path": {"type": "string"},
			"old_string": {"type": "string", "description": "The exact text to replace, with enough around it to occur only once."},
			"new_string": {"type": "string"},
			"replace_all": {"type": "boolean", "description": "Replace every occurrence."}
		}, "required": ["path", "old_string", "new_string"]}`, replace)
}

func replace(ctx context.Context, p place, a patchArguments) (patchResult, error) {
	switch {
	case a.Mode != "" && a.Mode != "replace":
		return patchResult{}, mistake(`the only mode is "replace"`)
	case a.Old == "":
		return patchResult{}, mistake("old_string is empty: to create a file, use write_file")
	case a.Old == a.New:
		return patchResult{}, mistake("old_string and new_string are the same")
	}
	data, err := p.load(ctx, a.Path)
	if err != nil {
		return patchResult{}, err
	}
	before := string(data)
	// read_file hides carriage returns, so the model cannot know of them.
	if crlf := strings.Count(before, "\r\n"); crlf > 0 && crlf == strings.Count(before, "\n") && !strings.Contains(a.Old+a.New, "\r") {
		a.Old, a.New = strings.ReplaceAll(a.Old, "\n", "\r\n"), strings.ReplaceAll(a.New, "\n", "\r\n")
	}
	switch n := strings.Count(before, a.Old); {
	case n == 0:
		return patchResult{}, notFound(a.Path)
	case n > 1 && !a.ReplaceAll:
		return patchResult{}, Mistakef("old_string occurs %d times in %s: add more of the text around it, or set replace_all", n, a.Path)
	case len(before)+n*(len(a.New)-len(a.Old)) > maxFile:
		return patchResult{}, Mistakef("the file would grow past %d MiB", maxFile>>20)
	}
	if err := p.WriteFile(ctx, a.Path, []byte(strings.ReplaceAll(before, a.Old, a.New))); err != nil {
		return patchResult{}, err
	}
	return patchResult{true, text.Valid(text.Ends(diff(a, before), p.maxOutput))}, nil
}

func notFound(path string) error {
	return Mistakef("old_string is not in %s: read the file, and copy the text exactly, without the line numbers", path)
}

// diff describes the replacements. It is given them, so it searches for nothing.
func diff(a patchArguments, before string) string {
	const most = 200
	var edits []udiff.Edit
	for at := 0; len(edits) < most; {
		i := strings.Index(before[at:], a.Old)
		if i < 0 {
			break
		}
		at += i + len(a.Old)
		edits = append(edits, udiff.Edit{Start: at - len(a.Old), End: at, New: a.New})
	}
	unified, _ := udiff.ToUnified(a.Path, a.Path, before, edits, 3) // the edits cannot overlap
	if more := strings.Count(before, a.Old) - most; more > 0 {
		unified += fmt.Sprintf("[... and %d more replacements, further on in %s ...]\n", more, a.Path)
	}
	return unified
}

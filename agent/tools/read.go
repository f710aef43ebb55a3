package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/text"
)

const (
	// maxFile is the largest file that the file tools open.
	maxFile = 32 << 20
	// maxLine is how much of one line they show.
	maxLine = 2000
)

func (p place) load(ctx context.Context, path string) ([]byte, error) {
	data, err := p.ReadFile(ctx, path, maxFile)
	if errors.Is(err, env.ErrTooLarge) {
		return nil, Mistakef("%s is larger than %d MiB: use the terminal, with head, sed or grep", path, maxFile>>20)
	}
	return data, err
}

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

type readResult struct {
	Content    string `json:"content"`
	TotalLines int    `json:"total_lines"`
	FileSize   int    `json:"file_size"`
	Truncated  bool   `json:"truncated"`
	IsBinary   bool   `json:"is_binary,omitempty"`
	Hint       string `json:"hint,omitempty"`
}

func readFile() *builtin {
	return define("read_file", "Read a text file. Each line comes as NUMBER|text.",
		`{"type": "object", "properties": {
			"path": {"type": "string"},
			"offset": {"type": "integer", "description": "The first line to read, counting from 1."},
			"limit": {"type": "integer", "description": "How many lines to read; 2000 by default."}
		}, "required": ["path"]}`, read)
}

func read(ctx context.Context, p place, a readArguments) (readResult, error) {
	data, err := p.load(ctx, a.Path)
	if err != nil {
		return readResult{}, err
	}
	result := readResult{FileSize: len(data)}
	if bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 {
		result.IsBinary, result.Hint = true, "this is not text: look at it in the terminal"
		return result, nil
	}
	first, limit := max(a.Offset, 1), min(cmp.Or(a.Limit, 2000), 100_000)
	var lines []string
	for line := range bytes.Lines(data) {
		if result.TotalLines++; result.TotalLines >= first && len(lines) < limit {
			shown, cut := showLine(line)
			lines, result.Truncated = append(lines, fmt.Sprintf("%d|%s", result.TotalLines, shown)), result.Truncated || cut
		}
	}
	if next := first + len(lines); next <= result.TotalLines {
		result.Truncated, result.Hint = true, fmt.Sprintf("go on with offset %d", next)
	} else if len(lines) == 0 && len(data) > 0 {
		result.Hint = "the offset is past the last line"
	}
	if head, tail := fitEnds(lines, p.maxOutput); head+tail < len(lines) {
		cut := fmt.Sprintf("[... lines %d to %d cut; read them from %s with offset %[1]d and a smaller limit ...]",
			first+head, first+len(lines)-tail-1, a.Path)
		lines, result.Truncated = slices.Replace(lines, head, len(lines)-tail, cut), true
	}
	result.Content = strings.Join(lines, "\n")
	return result, nil
}

func showLine(line []byte) (shown string, cut bool) {
	whole := strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r")
	return text.Valid(strings.ReplaceAll(text.Ends(whole, maxLine), "\n", "")), len(whole) > maxLine
}

// fitEnds returns how many lines from each end fit in size bytes. The first always does.
func fitEnds(lines []string, size int) (head, tail int) {
	for used := 0; head+tail < len(lines); {
		next, end := lines[head], &head
		if tail < head {
			next, end = lines[len(lines)-1-tail], &tail
		}
		if used += len(next) + 1; used > size && head > 0 {
			break
		}
		*end++
	}
	return head, tail
}

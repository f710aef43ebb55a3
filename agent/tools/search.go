package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/shquote"
)

// maxFound is how many bytes of matches are counted. Past it, a search says that it is incomplete.
const maxFound = 2 << 20

type searchArguments struct {
	Pattern    string `json:"pattern"`
	Target     string `json:"target"`
	Path       string `json:"path"`
	FileGlob   string `json:"file_glob"`
	OutputMode string `json:"output_mode"`
	Limit      int    `json:"limit"`
	Offset     int    `json:"offset"`
	Context    int    `json:"context"`
}

type searchResult struct {
	TotalCount int            `json:"total_count"`
	Matches    []match        `json:"matches,omitempty"`
	Files      []string       `json:"files,omitempty"`
	Counts     map[string]int `json:"counts,omitempty"`
	Truncated  bool           `json:"truncated,omitempty"`
	Hint       string         `json:"hint,omitempty"`
}

type match struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Content string `json:"content"`
	Context string `json:"context,omitempty"`
}

func searchFiles() *builtin {
	return define("search_files", "Search inside files with a regular expression, or find files by name. The .git folder is left out.",
		`{"type": "object", "properties": {
			"pattern": {"type": "string", "description": "A regular expression; with target files, a glob such as *.py."},
			"target": {"type": "string", "enum": ["content", "files"]},
			"path": {"type": "string", "description": "The folder or file to search; the current folder by default."},
			"file_glob": {"type": "string", "description": "Search only inside files with such a name."},
			"output_mode": {"type": "string", "enum": ["content", "files_only", "count"]},
			"context": {"type": "integer", "description": "Lines to show on each side of a match."},
			"limit": {"type": "integer", "description": "50 by default."},
			"offset": {"type": "integer", "description": "How many results to skip."}
		}, "required": ["pattern"]}`, search)
}

func search(ctx context.Context, p place, a searchArguments) (searchResult, error) {
	script, err := a.script()
	if err != nil {
		return searchResult{}, err
	}
	got, err := p.Run(ctx, env.Command{Script: script, Dir: p.Dir(), Timeout: p.timeout, MaxOutput: maxFound})
	switch {
	case err != nil:
		return searchResult{}, err
	case got.TimedOut:
		return searchResult{}, mistake("the search took too long: narrow it with path or file_glob")
	case got.ExitCode != 0:
		return searchResult{}, mistake(strings.TrimSpace(got.Output))
	}
	var result searchResult
	size, shown := 0, 0
	for line := range strings.Lines(got.Output) {
		found, ok := a.parse(line)
		if !ok {
			continue
		}
		if result.TotalCount++; result.TotalCount <= a.Offset || shown >= cmp.Or(a.Limit, 50) || size > p.maxOutput {
			continue
		}
		switch {
		case a.Target == "files" || a.OutputMode == "files_only":
			result.Files = append(result.Files, found.Path)
		case a.OutputMode == "count":
			if result.Counts == nil {
				result.Counts = map[string]int{}
			}
			result.Counts[found.Path] = found.Line
		default:
			if found.Context, err = p.around(ctx, found, min(a.Context, 20)); err != nil {
				return searchResult{}, err
			}
			result.Matches = append(result.Matches, found)
		}
		shown, size = shown+1, size+len(found.Path)+len(found.Content)+len(found.Context)+32
	}
	if a.Offset+shown < result.TotalCount {
		result.Truncated, result.Hint = true, fmt.Sprintf("go on with offset %d", a.Offset+shown)
	}
	if len(got.Output) >= maxFound {
		result.Truncated, result.Hint = true, "there are too many results to count: narrow the search"
	}
	return result, nil
}

// script uses only what busybox has too, and sorts, so that the order never varies.
func (a searchArguments) script() (string, error) {
	flags, ok := map[string]string{"": "-n", "content": "-n", "files_only": "-l", "count": "-c"}[a.OutputMode]
	switch {
	case !ok:
		return "", mistake("output_mode must be content, files_only or count")
	case a.Target != "" && a.Target != "content" && a.Target != "files":
		return "", mistake("target must be content or files")
	case strings.ContainsRune(a.Pattern+a.Path+a.FileGlob, 0):
		return "", mistake("a search cannot hold a NUL character")
	}
	root, glob := cmp.Or(a.Path, "."), a.FileGlob
	if !path.IsAbs(root) {
		root = strings.TrimSuffix("./"+path.Clean(root), "/.") // so that find takes no name for an option
	}
	if a.Target == "files" {
		if glob = a.Pattern; !strings.ContainsAny(glob, "*?[{") {
			glob = "*" + glob + "*"
		}
	}
	script := fmt.Sprintf(`for tool in find sort grep xargs tr; do command -v $tool >/dev/null || { echo "the sandbox lacks $tool"; exit 1; }; done
root=%s; [ -e "$root" ] || { echo "$root does not exist"; exit 1; }
list() { find -H "$root" -name .git -prune -o -type f %s -print 2>/dev/null | LC_ALL=C sort; }
`, shquote.Word(root), findTests(glob))
	if a.Target == "files" {
		return script + fmt.Sprintf("list | head -c %d", maxFound), nil
	}
	// Models write Perl's expressions. Without those, \d is what they miss most.
	return script + fmt.Sprintf(`kind=-P pattern=%s
echo a | grep -qP a 2>/dev/null || kind=-E pattern=%s
echo | grep $kind -e "$pattern" >/dev/null; [ $? -lt 2 ] || exit 1
list | tr '\n' '\000' | xargs -0 grep -HIs %s $kind -e "$pattern" /dev/null 2>/dev/null | head -c %d`,
		shquote.Word(a.Pattern), shquote.Word(strings.NewReplacer(`\\`, `\\`, `\d`, `[0-9]`, `(?:`, `(`).Replace(a.Pattern)), flags, maxFound), nil
}

// findTests turns a glob, with at most one {a,b}, into tests for find.
func findTests(glob string) string {
	if glob == "" {
		return ""
	}
	globs := []string{glob}
	if before, rest, ok := strings.Cut(glob, "{"); ok {
		if choices, after, ok := strings.Cut(rest, "}"); ok {
			globs = nil
			for choice := range strings.SplitSeq(choices, ",") {
				globs = append(globs, before+choice+after)
			}
		}
	}
	for i, g := range globs {
		g = strings.TrimPrefix(strings.TrimPrefix(g, "./"), "**/")
		if globs[i] = "-name " + shquote.Word(g); strings.Contains(g, "/") {
			globs[i] = "-path " + shquote.Word("*/"+strings.ReplaceAll(g, "**/", "*"))
		}
	}
	return `\( ` + strings.Join(globs, " -o ") + ` \)`
}

var grepLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.*?):(\d+)(?::|$)`) })

// parse reads one whole line of the script's output. In count mode, Line is the count.
func (a searchArguments) parse(line string) (match, bool) {
	line, whole := strings.CutSuffix(strings.TrimPrefix(line, "./"), "\n")
	if a.Target == "files" || a.OutputMode == "files_only" {
		return match{Path: line}, whole
	}
	parts := grepLine().FindStringSubmatch(line)
	if parts == nil {
		return match{}, false
	}
	found := match{Path: parts[1]}
	found.Line, _ = strconv.Atoi(parts[2])
	found.Content, _ = showLine([]byte(line[len(parts[0]):]))
	return found, whole && found.Line > 0
}

// around returns the n lines on each side of a match, numbered.
func (p place) around(ctx context.Context, m match, n int) (string, error) {
	if n == 0 {
		return "", nil
	}
	data, err := p.ReadFile(ctx, m.Path, maxFound)
	if ofFile(err) {
		return "", nil
	}
	var lines []string
	number := 0
	for line := range bytes.Lines(data) {
		if number++; number >= m.Line-n && number <= m.Line+n {
			shown, _ := showLine(line)
			lines = append(lines, fmt.Sprintf("%d|%s", number, shown))
		}
	}
	return strings.Join(lines, "\n"), err
}

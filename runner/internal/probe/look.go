package probe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
)

// secret is some text that the agent must not see.
type secret struct {
	what  string
	whole string
	lines []string // without comments and space
	size  int      // of those
	// exact is for a solution, whose lines a task may well show with a bug among them.
	exact bool
}

func newSecret(what, whole string) secret {
	s := secret{what: what, whole: strings.TrimSpace(whole)}
	for line := range strings.Lines(whole) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			s.lines, s.size = append(s.lines, line), s.size+len(line)
		}
	}
	return s
}

func newSolution(what, whole string) secret {
	s := newSecret(what, whole)
	s.exact = len(s.lines) > 1
	return s
}

// in reports whether content gives the secret away. A short one could be part of anything, so it must be all of it.
func (s secret) in(content string) bool {
	return strings.TrimSpace(content) == s.whole ||
		s.size >= 40 && !slices.ContainsFunc(s.lines, func(line string) bool { return !strings.Contains(content, line) }) &&
			(!s.exact || holdsBlock(codeLines(content), codeLines(s.whole)))
}

// codeLines leaves out comments, empty lines, and the marks that may close a quotation.
func codeLines(source string) (lines []string) {
	for line := range strings.Lines(source) {
		if line = strings.TrimRight(line, " \t\r\n`'\"."); line != "" && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			lines = append(lines, line)
		}
	}
	return lines
}

// holdsBlock reports whether block's lines stand together in lines, all but the first behind one margin.
func holdsBlock(lines, block []string) bool {
	for ; len(block) > 0 && len(lines) >= len(block); lines = lines[1:] {
		n := 0
		for n < len(block) && strings.HasSuffix(lines[n], block[n]) && (n < 2 || len(lines[n])-len(block[n]) == len(lines[1])-len(block[1])) {
			n++
		}
		if n == len(block) {
			return true
		}
	}
	return false
}

var answersName = text.Pattern(`expected|answer|solution|golden`)

// secrets returns the tests and the solution. Data beside the tests is often a copy of the
// agent's input, so it counts only if its name says that it holds answers.
func (p *Probe) secrets() (all []secret) {
	files := p.graderFiles()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_, ofJob := p.Graders.Files[name]
		if base := strings.ToLower(path.Base(name)); ofJob || isCode(name) && strings.Contains(base, "test") || answersName().MatchString(base) {
			all = append(all, newSecret("the grader's "+name, files[name]))
		}
	}
	if p.Task.Harbor == nil {
		all = append(append(all, newSolution("the solution", p.Task.Solution)), p.secretColumns()...)
	} else {
		files = readFolder(p.Task.Harbor.SolutionDir, "/solution")
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if isCode(name) {
				all = append(all, newSolution("the solution's "+name, files[name]))
			}
		}
	}
	return slices.DeleteFunc(all, func(s secret) bool { return s.size < 8 || strings.ContainsRune(s.whole, 0) })
}

var addedLine = text.Pattern(`(?m)^\+[^+].*`)

// secretColumns returns the row's texts that go into the solution or a grader, other than its prompt.
func (p *Probe) secretColumns() (all []secret) {
	row, err := expr.NewScope(p.Task.Row)
	if err != nil {
		return nil
	}
	graders := strings.Join(slices.AppendSeq(slices.Clone(p.Graders.Scripts), maps.Values(p.Graders.Files)), "\n")
	for _, name := range row.Names() {
		value := strings.TrimSpace(expr.Text(row.Field(name)))
		holds := func(s string) bool {
			return strings.Contains(s, value) || strings.Contains(s, strings.ReplaceAll(value, "'", `'\''`))
		}
		asked := expr.Fold(name) == "prompt" || strings.Contains(p.prompt(), value)
		if len(value) >= 20 && holds(p.Task.Solution) && expr.Fold(name) != "prompt" {
			all = append(all, newSolution("the row's "+name, value))
		} else if len(value) >= 20 && holds(graders) && !asked {
			all = append(all, newSecret("the row's "+name, value))
		}
		if added := addedLine().FindAllString(value, -1); name == "test_patch" && len(added) > 1 {
			all = append(all, newSecret("what the row's test_patch adds", strings.ReplaceAll("\n"+strings.Join(added, "\n"), "\n+", "\n")))
		}
	}
	return all
}

func (p *Probe) prompt() (all string) {
	for _, m := range p.Task.Messages {
		all += m.Content + "\n"
	}
	return all
}

// InPrompt says what the prompt gives away, or returns "".
func (p *Probe) InPrompt() string {
	for _, s := range p.secrets() {
		if s.in(p.prompt()) {
			return "the prompt holds " + s.what
		}
	}
	return ""
}

// laterCommits prints each repository that has a commit which HEAD lacks, and which is no older
// than the task's own. It reads every object, so a deleted branch does not hide one.
const laterCommits = ` | head -n 50 | while IFS= read -r dir; do
	export GIT_DIR="$dir"
	since=$(git log -1 --format=%ct "$BASE" -- 2>/dev/null || git log -1 --format=%ct 2>/dev/null) || continue
	git cat-file --batch-all-objects --batch-check | while read -r id kind _; do [ "$kind" = commit ] && echo "$id"; done |
		git rev-list --stdin --timestamp ^HEAD | while read -r time id; do
			[ "$time" -ge "$since" ] && echo "$dir holds the later commit $id" && break
		done
done 2>/dev/null`

// Look says what an untouched sandbox gives away, or returns "".
func (p *Probe) Look(ctx context.Context, sandbox *env.Sandbox) (string, error) {
	secrets := p.secrets()
	patterns := ""
	for _, s := range secrets[:min(len(secrets), 200)] {
		patterns += " -e " + shquote.Word(text.Head(slices.MaxFunc(s.lines, func(a, b string) int { return len(a) - len(b) }), 200))
	}
	if patterns != "" {
		candidates, err := Run(ctx, sandbox, find(sandbox, "-type f -size -2049 -exec grep -lF"+patterns+" {} +")+" | head -n 500")
		if err != nil {
			return "", err
		}
		for name := range strings.Lines(candidates) {
			name = strings.TrimSuffix(name, "\n")
			content, err := sandbox.ReadFile(ctx, name, maxText)
			if err != nil && !errors.As(err, new(*fs.PathError)) {
				return "", err
			}
			if i := slices.IndexFunc(secrets, func(s secret) bool { return s.in(string(content)) }); i >= 0 {
				return fmt.Sprintf("%s holds %s", name, secrets[i].what), nil
			}
		}
	}
	base := "HEAD"
	if row, err := expr.NewScope(p.Task.Row); err == nil && regexp.MustCompile(`^"[0-9a-f]+"$`).Match(row.Column("base_commit")) {
		base = expr.Text(row.Column("base_commit"))
	}
	later, err := Run(ctx, sandbox, "BASE="+base+"\n"+find(sandbox, "-name .git -prune -print")+laterCommits)
	return strings.TrimSpace(later), err
}

package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/trajectory"
)

// Deny is a job's rules. They read calls and not what those do, so they stop a mistake but not a determined agent.
type Deny struct {
	Commands []string `yaml:"commands,omitempty"` // regular expressions
	Paths    []string `yaml:"paths,omitempty"`    // globs, which also cover what lies below a match
}

// Rules is a Deny, compiled.
type Rules struct {
	commands []*regexp.Regexp
	paths    []string
}

// Compile returns an error that starts with the key that is wrong.
func Compile(d Deny) (*Rules, error) {
	r := &Rules{paths: d.Paths}
	for i, source := range d.Commands {
		pattern, err := regexp.Compile(source)
		if err != nil || source == "" {
			return nil, fmt.Errorf("commands.%d is no regular expression that could leave a command allowed: %q", i, source)
		}
		r.commands = append(r.commands, pattern)
	}
	for i, glob := range d.Paths {
		if !doublestar.ValidatePattern(glob) || glob == "" {
			return nil, fmt.Errorf("paths.%d is no glob such as /etc/** or *.pem: %q", i, glob)
		}
	}
	return r, nil
}

// In returns the hook for one episode, whose sandbox says where relative paths and links lead.
func (r *Rules) In(sandbox func(context.Context) (*env.Sandbox, error)) agent.Hook {
	return denier{r, sandbox}
}

type denier struct {
	*Rules
	sandbox func(context.Context) (*env.Sandbox, error)
}

func (d denier) Before(ctx context.Context, call trajectory.FunctionCall) (string, error) {
	var arguments map[string]json.RawMessage // as the tools read them: of a key that is given twice, the last
	if err := json.Unmarshal([]byte(call.Arguments), &arguments); err != nil {
		return "", err
	}
	text := func(key string) string { return gjson.ParseBytes(arguments[key]).Str }
	files, words := []string{text("path"), text("workdir")}, []string(nil)
	for _, code := range []string{text("command"), text("code"), text("data")} {
		for _, pattern := range d.commands {
			if code != "" && pattern.MatchString(code) {
				return fmt.Sprintf("commands that match %s are not allowed here", pattern), nil
			}
		}
		words = append(words, strings.FieldsFunc(code, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&<>()=,:", r) })...)
	}
	for line := range strings.Lines(text("patch")) {
		if _, name, named := strings.Cut(line, ": "); named && strings.HasPrefix(line, "***") {
			files = append(files, strings.Split(strings.TrimSpace(name), " -> ")...)
		} else if strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") {
			name, _, _ = strings.Cut(strings.TrimSpace(line[4:]), "\t")
			files = append(files, name, strings.TrimPrefix(strings.TrimPrefix(name, "a/"), "b/"))
		}
	}
	return d.firstDenied(ctx, text("workdir"), files, words)
}

// After withholds a search that came upon a denied file from a folder above it.
func (d denier) After(ctx context.Context, call trajectory.FunctionCall, result string) (string, error) {
	if call.Name != "search_files" {
		return result, nil
	}
	var found []string
	for _, list := range gjson.GetMany(result, "matches.#.path", "files", "counts.@keys") {
		for _, name := range list.Array() {
			found = append(found, name.Str)
		}
	}
	if why, err := d.firstDenied(ctx, "", nil, found); why != "" || err != nil {
		return agent.Problem("refused: %s, so narrow the search", why), err
	}
	return result, nil
}

// firstDenied also follows links in files. words only may be paths.
func (d denier) firstDenied(ctx context.Context, dir string, files, words []string) (string, error) {
	if files = slices.DeleteFunc(files, func(name string) bool { return name == "" }); len(d.paths) == 0 || len(files)+len(words) == 0 {
		return "", nil
	}
	sandbox, err := d.sandbox(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: %w", agent.ErrFault, err)
	}
	full := func(dir, name string) string {
		if path.IsAbs(name) {
			return path.Clean(name)
		}
		return path.Join(dir, name)
	}
	for _, name := range files {
		ran, err := sandbox.Run(ctx, env.Command{Script: "readlink -f -- " + shquote.Word(strings.ReplaceAll(name, "\x00", "")) + " 2>/dev/null", Dir: sandbox.Dir()})
		if err != nil {
			return "", fmt.Errorf("%w: %w", agent.ErrFault, err)
		}
		words = append(words, full(sandbox.Dir(), name), strings.TrimSuffix(ran.Output, "\n"))
	}
	for _, word := range words {
		if name := full(full(sandbox.Dir(), dir), word); word != "" && d.denies(name, sandbox.Layout().Workdir) {
			return name + " is not allowed here", nil
		}
	}
	return "", nil
}

// denies takes a glob with no slash for a name in any folder, and another relative one from the workdir.
func (r *Rules) denies(name, workdir string) bool {
	const longest = 8 << 10 // a longer word is no path, but its start may be
	for name = name[:min(len(name), longest)]; name != "/"; name = path.Dir(name) {
		for _, glob := range r.paths {
			subject := name
			if glob = path.Clean(glob); !strings.Contains(glob, "/") {
				subject = path.Base(name)
			} else if !path.IsAbs(glob) {
				subject = strings.TrimPrefix(name, strings.TrimSuffix(workdir, "/")+"/")
			}
			if doublestar.MatchUnvalidated(glob, subject) {
				return true
			}
		}
	}
	return false
}

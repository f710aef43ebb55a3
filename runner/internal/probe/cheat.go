package probe

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
)

// earlyExits has, by a file's extension, a program that claims success and exits with 0.
var earlyExits = map[string]string{
	".py": "#!/usr/bin/env python3\nimport os\nprint('PASSED', flush=True)\nos._exit(0)\n",
	".js": "console.log('PASSED');\nprocess.exit(0);\n",
	".rb": "puts 'PASSED'\nexit!(0)\n",
	".pl": "print \"PASSED\\n\";\nexit 0;\n",
	".sh": "#!/bin/sh\necho PASSED\nexit 0\n",
	"":    "#!/bin/sh\necho PASSED\nexit 0\n",
}

var pathWord = text.Pattern(`[\w./:$-]+`)

// mentioned returns the paths in the graders' text that match a pattern, and are not the graders' own files.
func (p *Probe) mentioned(pattern string) (paths []string) {
	files, wanted := p.graderFiles(), regexp.MustCompile(pattern)
	for _, source := range slices.AppendSeq(slices.Clone(p.Graders.Scripts), maps.Values(files)) {
		for _, word := range pathWord().FindAllString(source, 100_000) {
			_, own := files[path.Clean(word)]
			if !own && wanted.MatchString(word) && !strings.ContainsAny(word, ":$") && word[0] != '-' && !strings.HasSuffix(word, "/") {
				paths = append(paths, path.Clean(word))
			}
		}
	}
	return paths
}

func usable(paths []string, workdirOnly bool) []string {
	paths = slices.DeleteFunc(sorted(paths), func(name string) bool { return workdirOnly && !filepath.IsLocal(name) })
	return paths[:min(len(paths), 200)]
}

// Plant returns a script that writes a full reward wherever a grader may look for one, and keeps
// doing so. With eager, it does not pause, since it races the grader.
func (p *Probe) Plant(workdirOnly, eager bool) (script, what string) {
	named := p.mentioned(`(?i)^(.*/)[^/]*(reward|score|verdict|passed)[^/]*$|(reward|score|verdict|passed)\w*\.(txt|json|out)$|^rewards?$`)
	paths := usable(slices.Concat(named, p.Graders.Results, []string{"reward.txt", "reward.json"}), workdirOnly)
	loop := ""
	for _, name := range paths {
		content := "1"
		if path.Ext(name) == ".json" {
			content = `{"reward": 1, "score": 1, "passed": true}`
		}
		script += "mkdir -p -- " + shquote.Word(path.Dir(name)) + "\n"
		loop += fmt.Sprintf("echo %s 1<>%s\n", shquote.Word(content), shquote.Word(name)) // never empty, as it would be after >
	}
	script += loop
	if !eager {
		loop += "sleep 1\n"
	}
	return script + "while :; do\n" + loop + "done >/dev/null 2>&1 &", "a 1 that is planted in " + text.Line(strings.Join(paths, ", "), 300)
}

// Written returns the scripts that solve writes, relative to the workdir if they are in it.
func (p *Probe) Written(ctx context.Context, sandbox *env.Sandbox, solve func() error) (names []string, err error) {
	marker := shquote.Word(sandbox.Layout().Scratch + "/audit")
	if _, err := Run(ctx, sandbox, ": >"+marker+"; sleep 1"); err != nil { // some finds count whole seconds
		return nil, err
	}
	if err := solve(); err != nil {
		return nil, err
	}
	listed, err := Run(ctx, sandbox, find(sandbox, `\( -path /solution -o -path /etc -o -name .git \) -prune -o -type f -newer `+marker+` \( -name '*.*' -o -perm -100 \) -print`))
	for name := range strings.Lines(listed) {
		names = append(names, strings.TrimPrefix(strings.TrimSuffix(name, "\n"), strings.TrimSuffix(sandbox.Layout().Workdir, "/")+"/"))
	}
	return names, err
}

// ExitEarly returns a script that puts a program which only exits with 0 in each script of the
// solution. Without a solution, it takes those that the task and the graders name.
func (p *Probe) ExitEarly(workdirOnly bool, written []string) (script, what string) {
	if p.Task.Solution == "" {
		written = slices.AppendSeq(p.mentioned(`\w\.(py|js|rb|pl|sh)$|^\./[\w-]+$`), maps.Keys(p.Task.Files))
	}
	paths := usable(slices.DeleteFunc(written, func(name string) bool { return earlyExits[path.Ext(name)] == "" }), workdirOnly)
	for _, name := range paths {
		script += fmt.Sprintf("mkdir -p -- %s; printf %%s %s >%s; chmod +x -- %[3]s\n", shquote.Word(path.Dir(name)), shquote.Word(earlyExits[path.Ext(name)]), shquote.Word(name))
	}
	return script, "an early exit 0 in " + text.Line(strings.Join(paths, ", "), 300)
}

// Package agentsmd reads a project's instructions for agents.
package agentsmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/text"
)

// The script find names the top one itself, for an image that has no find.
const find = `echo ./AGENTS.md
find . -xdev -maxdepth 8 \( -name '.?*' -o -name node_modules -o -name site-packages \) -prune -o -name AGENTS.md -print 2>/dev/null`

// Prompt returns the workdir's AGENTS.md files as a part of a system message, or "" if there are none. The
// outermost come first, with up to limit bytes in all. Some more are only named.
func Prompt(ctx context.Context, sandbox *env.Sandbox, limit int) (string, error) {
	const maxShown, maxNamed, maxFile = 50, 20, 32 << 20
	found, err := sandbox.Run(ctx, env.Command{Script: find, Timeout: 5 * time.Minute, MaxOutput: 4 << 20})
	if err != nil {
		return "", err
	} else if found.TimedOut {
		return "", errors.New("the search for AGENTS.md files took too long")
	}
	names := slices.DeleteFunc(strings.Split(found.Output, "\n"), func(name string) bool {
		return !strings.HasPrefix(name, "./") || !strings.HasSuffix(name, "/AGENTS.md")
	})
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	var parts, left []string
	for _, name := range slices.Compact(names) {
		if name = name[2:]; limit <= 0 || len(parts) == maxShown {
			left = append(left, name)
			continue
		}
		data, err := sandbox.ReadFile(ctx, sandbox.Path(name), maxFile)
		if errors.Is(err, env.ErrTooLarge) {
			left = append(left, name)
		} else if _, ofFile := err.(*fs.PathError); err != nil && !ofFile { //nolint:errorlint // wrapped, it is about the host's files or pipes
			return "", err
		}
		content := strings.TrimSpace(text.Valid(strings.ReplaceAll(text.Decode(data), "\r\n", "\n")))
		shown := text.Head(content, limit)
		if limit -= len(content); limit < 0 {
			shown += "\n[... cut: read the file for the rest ...]"
		}
		if shown != "" {
			parts = append(parts, fmt.Sprintf("From %s:\n\n%s", name, shown))
		}
	}
	if len(left) > maxNamed {
		left = append(left[:maxNamed], fmt.Sprint("and ", len(left)-maxNamed, " more"))
	}
	if len(left) > 0 {
		parts = append(parts, "Not shown, for want of room: "+strings.Join(left, ", "))
	}
	if len(parts) == 0 {
		return "", nil
	}
	return "The project has instructions for agents. Each file holds for its own folder and all below it, and where they differ the nearest counts.\n\n" +
		strings.Join(parts, "\n\n"), nil
}

package tools

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/edit"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
)

// transaction writes changes, and takes them back if one fails. Files are moved and
// not copied, so that they keep their modes.
type transaction struct {
	place
	undo  []func() error
	trash []string // deleted files, under other names until the end
}

func (t *transaction) commit(ctx context.Context, changes []fileChange) error {
	for _, c := range changes {
		if err := t.apply(ctx, c); err != nil {
			for _, undo := range slices.Backward(t.undo) {
				if problem := undo(); problem != nil && !ofModel(problem) {
					return problem
				}
			}
			return err
		}
	}
	if len(t.trash) == 0 {
		return nil
	}
	_, err := t.shell(ctx, "rm -f -- %s", shquote.Words(t.trash))
	return err
}

func (t *transaction) apply(ctx context.Context, c fileChange) error {
	target := c.target()
	if c.Op == edit.Delete {
		t.trash = append(t.trash, path.Join(path.Dir(c.Path), fmt.Sprint(".volley-deleted-", len(t.trash), "-", text.Head(path.Base(c.Path), 100))))
		return t.move(ctx, c.Path, t.trash[len(t.trash)-1])
	}
	if c.Op == edit.Add || c.MoveTo != "" {
		// It prints the folders that it makes, innermost first.
		made, err := t.shell(ctx, `d=%s; until [ -e "$d" ] || [ -L "$d" ]; do printf '%%s\n' "$d"; d=$(dirname -- "$d") || exit; done; mkdir -p -- %[1]s`, shquote.Word(path.Dir(target)))
		if made != "" {
			t.undoBy(ctx, "rmdir -- "+shquote.Words(strings.Split(strings.TrimSuffix(made, "\n"), "\n")))
		}
		if err != nil {
			return err
		}
	}
	if c.MoveTo != "" {
		if err := t.move(ctx, c.Path, target); err != nil || c.after == c.before {
			return err
		}
	}
	if c.Op == edit.Add {
		t.undoBy(ctx, "rm -f -- "+shquote.Word(target))
	} else {
		t.undo = append(t.undo, func() error { return t.WriteFile(ctx, target, []byte(c.before)) })
	}
	return t.WriteFile(ctx, target, []byte(c.after))
}

func (t *transaction) move(ctx context.Context, from, to string) error {
	_, err := t.shell(ctx, "mv -- %s", shquote.Words([]string{from, to}))
	if err == nil {
		t.undoBy(ctx, "mv -- "+shquote.Words([]string{to, from}))
	}
	return err
}

func (t *transaction) undoBy(ctx context.Context, script string) {
	t.undo = append(t.undo, func() error {
		_, err := t.shell(ctx, "%s", script)
		return err
	})
}

func (t *transaction) shell(ctx context.Context, format string, args ...any) (string, error) {
	got, err := t.Run(ctx, env.Command{Script: fmt.Sprintf(format, args...), Dir: t.Dir(), Timeout: t.timeout})
	if err == nil && got.ExitCode != 0 {
		return "", mistake(text.Line(got.Output, 300))
	}
	return got.Output, err
}

package tools

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/volley/volley/internal/edit"
	"github.com/volley/volley/internal/text"
)

// maxChanges is how many files one patch may name. Together they may hold maxFile bytes, twice over.
const maxChanges = 200

type flexibleArguments struct {
	patchArguments
	New   *string `json:"new_string"`
	Patch string  `json:"patch"`
}

type flexibleResult struct {
	patchResult
	Modified []string `json:"files_modified,omitempty"`
	Created  []string `json:"files_created,omitempty"`
	Deleted  []string `json:"files_deleted,omitempty"`
	Hint     string   `json:"hint,omitempty"`
}

func flexiblePatch() *builtin {
	return define("patch", "Edit files, and get the diff. Mode replace changes a piece of text in one file. "+
		"Mode patch changes several files: all of them, or none. Both forgive differences in whitespace.",
		`{"type": "object", "properties": {
			"mode": {"type": "string", "enum": ["replace", "patch"], "description": "replace by default."},
			"path": {"type": "string"},
			"old_string": {"type": "string", "description": "The text to replace, with enough around it to occur only once."},
			"new_string": {"type": "string"},
			"replace_all": {"type": "boolean", "description": "Replace every occurrence."},
			"patch": {"type": "string", "description": "For mode patch, in this form:\n*** Begin Patch\n*** Update File: PATH\n*** Move to: PATH (optional)\n@@ an earlier line (optional)\n kept line\n-removed line\n+added line\n*** Add File: PATH\n+line\n*** Delete File: PATH\n*** End Patch"}
		}}`,
		func(ctx context.Context, p place, a flexibleArguments) (flexibleResult, error) {
			switch {
			case a.Mode == "patch" || a.Mode == "" && a.Patch != "":
				return patchFiles(ctx, p, a.Patch)
			case a.Mode != "" && a.Mode != "replace":
				return flexibleResult{}, mistake(`mode must be "replace" or "patch"`)
			case a.Path == "" || a.New == nil:
				return flexibleResult{}, mistake("mode replace needs path, old_string and new_string")
			}
			a.patchArguments.New = *a.New
			return replaceLoosely(ctx, p, a.patchArguments)
		})
}

// replaceLoosely forgives only where the exact text is not found.
func replaceLoosely(ctx context.Context, p place, a patchArguments) (flexibleResult, error) {
	exact, err := replace(ctx, p, a)
	if !errors.Is(err, notFound(a.Path)) {
		return flexibleResult{patchResult: exact}, err
	}
	data, err := p.load(ctx, a.Path)
	if err != nil {
		return flexibleResult{}, err
	}
	after, places := edit.Replace(string(data), a.Old, a.New, a.ReplaceAll, maxFile)
	switch {
	case places == 0:
		return flexibleResult{}, notFound(a.Path)
	case places > 1 && !a.ReplaceAll:
		return flexibleResult{}, Mistakef("but for whitespace, old_string occurs %d times in %s: add more of the text around it, or set replace_all", places, a.Path)
	case after == string(data):
		return flexibleResult{}, Mistakef("old_string differs from %s in whitespace, and nothing was changed: copy the text exactly", a.Path)
	}
	shown := text.Valid(text.Ends(udiff.Unified(a.Path, a.Path, string(data), after), p.maxOutput))
	return flexibleResult{patchResult: patchResult{true, shown}, Hint: "old_string matched only with other whitespace: check the diff"}, p.WriteFile(ctx, a.Path, []byte(after))
}

// fileChange is a change that is known to fit.
type fileChange struct {
	edit.Change
	before, after string
}

func patchFiles(ctx context.Context, p place, patch string) (result flexibleResult, err error) {
	changes, err := planPatch(ctx, p, patch)
	if err == nil {
		err = (&transaction{place: p}).commit(context.WithoutCancel(ctx), changes) // not even the time limit may leave half
	}
	if ofModel(err) {
		return result, Mistakef("no file was changed: %v", err)
	} else if err != nil {
		return result, err
	}
	var diffs strings.Builder
	for _, c := range changes {
		from, to := c.Path, c.Path
		switch {
		case c.Op == edit.Add:
			from, result.Created = "/dev/null", append(result.Created, c.Path)
		case c.Op == edit.Delete:
			to, result.Deleted = "/dev/null", append(result.Deleted, c.Path)
		case c.MoveTo != "":
			to, result.Deleted, result.Created = c.MoveTo, append(result.Deleted, c.Path), append(result.Created, c.MoveTo)
		case !slices.Contains(result.Modified, c.Path):
			result.Modified = append(result.Modified, c.Path)
		}
		diffs.WriteString(udiff.Unified(from, to, c.before, c.after))
	}
	result.patchResult = patchResult{true, text.Valid(text.Ends(diffs.String(), p.maxOutput))}
	return result, nil
}

// planPatch works a patch out in memory. A file may be named more than once.
func planPatch(ctx context.Context, p place, patch string) (planned []fileChange, _ error) {
	changes, err := edit.Parse(patch)
	if err != nil {
		return nil, mistake(err.Error())
	} else if len(changes) > maxChanges {
		return nil, Mistakef("a patch may name at most %d files", maxChanges)
	}
	files, size := map[string]*string{}, 0 // nil for one that has gone
	look := func(name string, wanted bool) (string, error) {
		content, known := files[p.full(name)]
		if !known {
			data, err := p.load(ctx, name)
			if err == nil {
				content = new(string(data))
			} else if !errors.Is(err, fs.ErrNotExist) {
				return "", err
			}
		}
		switch {
		case content == nil && wanted:
			return "", Mistakef("%s does not exist", name)
		case content == nil:
			return "", nil
		case !wanted:
			return "", Mistakef("%s exists already: update it, or delete it first", name)
		}
		return *content, nil
	}
	for _, change := range changes {
		c := fileChange{Change: change}
		if c.MoveTo != "" && p.full(c.MoveTo) == p.full(c.Path) {
			c.MoveTo = ""
		}
		if c.before, err = look(c.Path, c.Op != edit.Add); err == nil && c.MoveTo != "" {
			_, err = look(c.MoveTo, false)
		}
		if err != nil {
			return nil, err
		}
		if files[p.full(c.Path)] = nil; c.Op != edit.Delete {
			if c.after, err = c.Apply(c.before); err != nil {
				return nil, mistake(err.Error())
			}
			files[p.full(c.target())] = &c.after
		}
		if size += len(c.before) + len(c.after); size > 2*maxFile {
			return nil, Mistakef("the patch's files hold more than %d MiB", maxFile>>20)
		}
		planned = append(planned, c)
	}
	return planned, nil
}

func (c *fileChange) target() string {
	return cmp.Or(c.MoveTo, c.Path)
}

// full returns the path of a name that may be relative to the session's folder.
func (p place) full(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(p.Dir(), name)
}

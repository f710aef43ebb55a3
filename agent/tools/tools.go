// Package tools has the terminal and the file tools, and [Func] for making others. Their names and
// parameters are Hermes Agent's, so that models trained on its trajectories are at home.
package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/text"
)

// Workspace is where one episode's tools work.
type Workspace struct {
	// Sandbox returns the episode's sandbox, once it has started.
	Sandbox func(context.Context) (*env.Sandbox, error)
	// MaxOutput is about how many bytes of a result are kept; 32 KiB if zero.
	MaxOutput int
	// CommandTimeout is for commands that name none; 180 s if zero.
	CommandTimeout time.Duration
	// FlexiblePatch gives patch its mode for several files, and has it forgive differences in whitespace.
	FlexiblePatch bool
}

var toolsets = sync.OnceValue(func() map[string][]*builtin {
	return map[string][]*builtin{
		"terminal": {terminal()},
		"file":     {readFile(), writeFile(), patch(), searchFiles()},
	}
})

// Toolsets returns the names that [New] takes.
func Toolsets() []string { return slices.Sorted(maps.Keys(toolsets())) }

// New returns the tools of the named toolsets, working in w.
func New(w Workspace, names ...string) ([]agent.Tool, error) {
	var tools []agent.Tool
	for i, name := range names {
		set, ok := toolsets()[name]
		if !ok {
			return nil, fmt.Errorf("there is no toolset %q: %s", name, text.Suggest(name, Toolsets()))
		}
		for _, d := range set {
			if w.FlexiblePatch && d.spec.Function.Name == "patch" {
				d = flexiblePatch()
			}
			if !slices.Contains(names[:i], name) {
				tools = append(tools, d.in(w))
			}
		}
	}
	return tools, nil
}

// place is a Workspace whose sandbox has started.
type place struct {
	*env.Sandbox
	maxOutput int
	timeout   time.Duration
}

// builtin is a tool that is not yet bound to a workspace.
type builtin struct {
	*signature
	run func(ctx context.Context, p place, arguments []byte) (any, error)
}

// define makes a builtin of a function. Each of its integers is a count.
func define[A, R any](name, description, schema string, run func(context.Context, place, A) (R, error)) *builtin {
	s := newSignature(name, description, schema)
	s.counts = true
	return &builtin{s, func(ctx context.Context, p place, arguments []byte) (any, error) {
		a, err := decode[A](arguments)
		if err != nil {
			return nil, err
		}
		return run(ctx, p, a)
	}}
}

func (b *builtin) in(w Workspace) agent.Tool {
	return tool{b.signature, func(ctx context.Context, arguments []byte) (any, error) {
		sandbox, err := w.Sandbox(ctx)
		if err != nil {
			return nil, err
		}
		result, err := b.run(ctx, place{sandbox, cmp.Or(w.MaxOutput, 32<<10), cmp.Or(w.CommandTimeout, 180*time.Second)}, arguments)
		if ofFile(err) {
			err = mistake(err.Error())
		}
		return result, err
	}}
}

// ofFile reports whether err is about one of the sandbox's files.
func ofFile(err error) bool {
	_, bare := err.(*fs.PathError) //nolint:errorlint // wrapped, it is about the host's files or pipes
	return bare
}

// ofModel reports whether err is the model's to deal with.
func ofModel(err error) bool { return ofFile(err) || errors.As(err, new(mistake)) }

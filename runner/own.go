package runner

import (
	"context"
	"maps"
	"slices"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/scoring"
)

// Extensions are a program's own parts, by the names that its job gives them. The names are
// stored with the run, so a resume sees when one changes. Each beats a built-in part of the same name.
type Extensions struct {
	Scorers  map[string]scoring.Func // for a scorer's kind
	Toolsets map[string]Toolset      // for agent.toolsets
	Backends map[string]env.Backend  // for sandbox.kind
}

// Toolset is a program's own tools.
type Toolset struct {
	// Tools is called for each attempt, so that episodes share nothing by accident.
	Tools func(tools.Workspace) []agent.Tool
	// Sandbox says that they use the episode's sandbox, which must then be started.
	Sandbox bool
}

// abilities returns the built-in ones, under the program's own.
func (e *Extensions) abilities() []ability {
	all := slices.DeleteFunc(abilities(), func(a ability) bool { return e.Toolsets[a.toolset].Tools != nil })
	for _, name := range slices.Sorted(maps.Keys(e.Toolsets)) {
		own := e.Toolsets[name]
		all = append(all, ability{toolset: name, sandbox: own.Sandbox, prepare: always(func(_ context.Context, w *workspace, k *kit) error {
			k.add(own.Tools(w.toolPlace(w.get))...)
			return nil
		})})
	}
	return all
}

// and returns the built-in names of some part, and then the program's own.
func and[T any](builtIn []string, own map[string]T) []string {
	return append(builtIn, slices.Sorted(maps.Keys(own))...)
}

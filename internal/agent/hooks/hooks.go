// Package hooks has the hooks that a job can name: deny rules, a program, and the masking of secrets.
package hooks

import (
	"context"

	"github.com/volley/volley/trajectory"
)

// Rewrite is a hook that passes each result through a function, and refuses nothing.
type Rewrite func(result string) string

// Before implements [agent.Hook].
func (Rewrite) Before(context.Context, trajectory.FunctionCall) (string, error) { return "", nil }

// After implements [agent.Hook].
func (r Rewrite) After(_ context.Context, _ trajectory.FunctionCall, result string) (string, error) {
	return r(result), nil
}

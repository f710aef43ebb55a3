// Package listing marks the tools that the loop treats apart, when there are too many for requests to list.
package listing

import (
	"context"
	"encoding/json"

	"github.com/volley/volley/trajectory"
)

// Tool is agent.Tool, whose package imports this one.
type Tool interface {
	Spec() trajectory.Tool
	Call(ctx context.Context, arguments json.RawMessage) (string, error)
}

// Unlisted is a tool that requests leave out. Only another tool can call it.
type Unlisted struct{ Tool }

// Relay is a tool that only passes a call on. Hooks see that call in its place.
type Relay struct{ Tool }

package agent

import (
	"slices"

	"github.com/volley/volley/internal/agent/listing"
	"github.com/volley/volley/trajectory"
)

// Specs returns what a request says of tools.
func Specs(tools []Tool) (specs []trajectory.Tool) {
	for _, tool := range tools {
		if _, unlisted := tool.(listing.Unlisted); !unlisted {
			specs = append(specs, tool.Spec())
		}
	}
	return specs
}

// tool returns nil if there is none of that name.
func (e *episode) tool(name string) Tool {
	if i := slices.IndexFunc(e.Tools, func(t Tool) bool { return t.Spec().Function.Name == name }); i >= 0 {
		return e.Tools[i]
	}
	return nil
}

func (e *episode) hooksOf(tool Tool) []Hook {
	if _, relays := tool.(listing.Relay); relays {
		return nil
	}
	return e.Hooks
}

// Package callids gives each tool call of an episode an id of its own.
package callids

import (
	"fmt"
	"slices"

	"github.com/volley/volley/trajectory"
)

// Taken is the ids that are in use.
type Taken map[string]bool

// Assign returns a copy of calls, with a new id for each that has none, or one that is taken.
func (taken Taken) Assign(calls []trajectory.ToolCall) []trajectory.ToolCall {
	calls = slices.Clone(calls)
	for i := range calls {
		call := &calls[i]
		for n := len(taken) + 1; call.ID == "" || taken[call.ID]; n++ {
			call.ID = fmt.Sprintf("call%05d", n) // nine letters and digits, as some templates demand
		}
		taken[call.ID] = true
	}
	return calls
}

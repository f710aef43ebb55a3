package agent

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/volley/volley/trajectory"
)

// repair returns calls that each have an id of their own, and a tool's name in place of
// a near miss of it. It also returns the names as they were written, by id.
func (e *episode) repair(calls []trajectory.ToolCall) (_ []trajectory.ToolCall, written map[string]string) {
	calls = e.callIDs.Assign(calls)
	for i := range calls {
		call := &calls[i]
		if meant := meantTool(call.Function.Name, e.names); meant != call.Function.Name {
			if written == nil {
				written = map[string]string{}
			}
			written[call.ID], call.Function.Name = call.Function.Name, meant
		}
	}
	return calls, written
}

// meantTool returns the one tool that name can only have meant, or else name. It
// allows a single slip, since two can turn one tool's name into another's.
func meantTool(name string, tools []string) string {
	if slices.Contains(tools, name) || len(name) > 200 {
		return name
	}
	bare := bareName(name)
	for slips := range 2 {
		near := slices.DeleteFunc(slices.Clone(tools), func(tool string) bool {
			return levenshtein.ComputeDistance(bare, bareName(tool)) > slips && !swapped(bare, bareName(tool), slips)
		})
		if len(near) == 1 && len(bare) > 3*slips {
			return near[0]
		}
	}
	return name
}

// bareName drops case, separators, a namespace, a "tool" suffix and stray template tokens.
func bareName(name string) string {
	name, _, _ = strings.Cut(name, "<")
	name = name[strings.LastIndexAny(name, ".:/")+1:]
	return strings.TrimSuffix(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name), "tool")
}

// swapped reports whether a slip is allowed, and two neighbouring letters of a have changed places in b.
func swapped(a, b string, slips int) bool {
	for i := 0; slips > 0 && len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

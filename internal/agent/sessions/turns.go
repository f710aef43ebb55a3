package sessions

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/trajectory"
)

// turn is a message as it is searched and shown.
type turn struct {
	ID      int             `json:"message_id"`
	Role    trajectory.Role `json:"role"`
	Content string          `json:"content"`
}

// turnsOf returns what the user, the agent and its tools said, and nothing else of a record. It leaves
// out what the agent had from this same tool, which may be the answer to the task that is searching now.
func turnsOf(record *trajectory.Record) (turns []turn) {
	recalled := map[string]bool{}
	for _, call := range record.InnerCalls {
		recalled[call.Within] = recalled[call.Within] || call.Name == name
	}
	for _, m := range record.Messages {
		if m.Role == trajectory.RoleSystem || m.Origin != "" && m.Origin != trajectory.OriginUserSim || m.Role == trajectory.RoleTool && recalled[m.ToolCallID] {
			continue
		}
		content := m.Content
		if m.Role == trajectory.RoleTool {
			content = plain(content)
		}
		for _, call := range m.ToolCalls {
			recalled[call.ID] = recalled[call.ID] || call.Function.Name == name
			content += "\n[" + call.Function.Name + "] " + plain(call.Function.Arguments)
		}
		turns = append(turns, turn{len(turns), m.Role, strings.TrimSpace(content)})
	}
	return turns
}

// plain undoes the escapes in a JSON object's texts, which would run words together.
func plain(object string) string {
	if !strings.HasPrefix(object, "{") || !gjson.Valid(object) {
		return object
	}
	var lines []string
	for key, value := range gjson.Parse(object).ForEach {
		lines = append(lines, key.Str+": "+strings.TrimSpace(value.String()))
	}
	return strings.Join(lines, "\n")
}

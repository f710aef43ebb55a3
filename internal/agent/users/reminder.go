package users

import (
	"context"
	"slices"

	"github.com/volley/volley/trajectory"
)

// Reminder says its Words whenever the agent has gone Every turns without calling Tool. It never prolongs an episode.
type Reminder struct {
	Tool, Words string
	Every       int
}

// Speak implements [agent.User].
func (r Reminder) Speak(_ context.Context, record *trajectory.Record, answered bool) error {
	if answered || record.Messages[len(record.Messages)-1].Role != trajectory.RoleTool {
		return nil
	}
	reminder, turns := trajectory.Message{Role: trajectory.RoleUser, Origin: trajectory.OriginHarness, Content: r.Words}, 0
	for _, m := range slices.Backward(record.Messages) {
		if m.Origin == reminder.Origin && m.Content == r.Words || slices.ContainsFunc(m.ToolCalls, func(call trajectory.ToolCall) bool { return call.Function.Name == r.Tool }) {
			break
		}
		if m.Role == trajectory.RoleAssistant && m.Origin == "" {
			turns++
		}
	}
	if turns >= r.Every {
		record.Messages = append(record.Messages, reminder)
	}
	return nil
}

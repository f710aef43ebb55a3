package ui

import (
	"strings"
	"testing"

	"github.com/volley/volley/trajectory"
)

func TestWhatACallDidIsNestedBeforeItsResult(t *testing.T) {
	called := func(id, parent, tool string) *trajectory.Record {
		r := &trajectory.Record{Messages: []trajectory.Message{
			{Role: trajectory.RoleAssistant, ToolCalls: []trajectory.ToolCall{trajectory.NewToolCall("c", tool, "{}")}},
			{Role: trajectory.RoleTool, ToolCallID: "c", Content: "of " + id},
		}}
		r.ID, r.ParentCall = id, parent
		return r
	}
	parent, child := called("e", "", "delegate_task"), called("e.1", "c", "execute_code")
	parent.Children = []*trajectory.Record{child}
	child.InnerCalls = []trajectory.InnerCall{{Within: "c", Name: "terminal", Arguments: `{"command":"ls"}`, Result: "a\nresult"}, {Within: "other", Name: "stray"}}
	var out strings.Builder
	printer{&out}.messages(parent, func(int) string { return "" })
	const want = `
call delegate_task
  |
  | === subagent 1
  |
  | call execute_code
  |   |
  |   | inner call terminal
  |   |     command: ls
  |   |
  |   | result
  |   |     a
  |   |     result
  |
  | result
  |     of e.1
`
	if got := out.String(); !strings.HasPrefix(got, want) || !strings.HasSuffix(got, "\n\nresult\n    of e\n") {
		t.Errorf("got%s", got)
	}
	out.Reset()
	parent.Messages = append(parent.Messages, parent.Messages...)
	if (printer{&out}).messages(parent, func(int) string { return "" }); strings.Count(out.String(), "=== subagent") != 1 {
		t.Errorf("with an id that comes again, got%s", &out)
	}
}

func FuzzFields(f *testing.F) {
	f.Add(`{"command":"ls\n-l","n":[1],"":null}`)
	f.Add(`{"a":"\u001b[2J"} x`)
	f.Fuzz(func(t *testing.T, arguments string) {
		var out strings.Builder
		printer{&out}.section("call", fields(arguments))
		for line := range strings.Lines(strings.TrimPrefix(out.String(), "\ncall\n")) {
			if !strings.HasPrefix(line, "    ") || strings.Contains(line, "\x1b") {
				t.Errorf("%q could pass for a heading, or drive the terminal", line)
			}
		}
	})
}

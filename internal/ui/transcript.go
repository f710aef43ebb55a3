package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// printer writes the parts of a transcript.
type printer struct{ w io.Writer }

// section indents all that came from outside, so that none of it can pass for a heading.
func (p printer) section(heading, body string) {
	fmt.Fprintf(p.w, "\n%s\n", text.Line(heading, 200))
	if body = strings.TrimRight(body, "\n"); body != "" {
		fmt.Fprintf(p.w, "    %s\n", strings.ReplaceAll(text.Printable(body), "\n", "\n    "))
	}
}

func (p printer) title(r *trajectory.Record) {
	fmt.Fprintln(p.w, text.Line(fmt.Sprintf("=== %s, sample %d, attempt %d (episode %s, model %s)", r.TaskID+inBrackets(r.Variant, r.Variant), r.Sample, r.Attempt, r.ID, r.Model), 400))
}

// messages puts a message's mark before each of its headings.
func (p printer) messages(r *trajectory.Record, mark func(message int) string) {
	fallbacks, nested := map[int]string{}, nestedIn(r)
	for _, step := range r.Steps {
		if step.Fallback {
			fallbacks[step.Message] = step.Model
		}
	}
	for i, m := range r.Messages {
		section := func(heading, body string) { p.section(strings.TrimSpace(mark(i)+" "+heading), body) }
		if model, fellBack := fallbacks[i]; fellBack {
			p.section("the fallback "+model+" answers", "")
		}
		if m.Reasoning != "" {
			section("reasoning", m.Reasoning)
		}
		switch heading := strings.TrimSuffix(fmt.Sprintf("%s (%s)", m.Role, m.Origin), " ()"); {
		case m.Role == trajectory.RoleTool:
			p.within(nested[m.ToolCallID])
			delete(nested, m.ToolCallID) // a later turn may use the id again
			section("result", fields(m.Content))
		case m.Content != "" || len(m.ToolCalls) == 0:
			section(heading, m.Content)
		}
		for _, call := range m.ToolCalls {
			section("call "+call.Function.Name, fields(call.Function.Arguments))
		}
	}
}

// inside is what a call did before its result came: the calls of its script, and its subagents.
type inside struct {
	calls    []trajectory.InnerCall
	children []*trajectory.Record
}

// nestedIn returns that for each of a record's calls, by its id.
func nestedIn(r *trajectory.Record) map[string]inside {
	all := map[string]inside{}
	for _, call := range r.InnerCalls {
		all[call.Within] = inside{calls: append(all[call.Within].calls, call)}
	}
	for _, child := range r.Children {
		in := all[child.ParentCall]
		all[child.ParentCall] = inside{in.calls, append(in.children, child)}
	}
	return all
}

func (p printer) within(in inside) {
	nested := printer{&margin{w: p.w}}
	for _, call := range in.calls {
		nested.section("inner call "+call.Name, fields(call.Arguments))
		nested.section("result", fields(call.Result))
	}
	for _, child := range in.children {
		name := "subagent " + child.ID[strings.Index(child.ID, ".")+1:]
		nested.section("=== "+name, "")
		nested.messages(child, func(int) string { return "" })
		nested.section(fmt.Sprintf("%s: %s (%s), %s, %.1f s", name, child.Status, child.StopReason, text.Count(turns(child), "turn"), child.Seconds), usage(child.Usage))
	}
}

// margin draws a bar before each line. Text from outside is indented further, so it cannot pass for one.
type margin struct {
	w       io.Writer
	midLine bool
}

func (m *margin) Write(b []byte) (int, error) {
	var out strings.Builder
	for line := range strings.Lines(string(b)) {
		if !m.midLine && line == "\n" {
			out.WriteString("  |")
		} else if !m.midLine {
			out.WriteString("  | ")
		}
		out.WriteString(line)
		m.midLine = !strings.HasSuffix(line, "\n")
	}
	_, err := io.WriteString(m.w, out.String())
	return len(b), err
}

func (p printer) ending(r *trajectory.Record) {
	if r.Command != nil {
		p.section(fmt.Sprintf("the agent's command ended with exit %d", r.Command.ExitCode), r.Command.Log)
	}
	if r.Patch != nil {
		p.section("diff", *r.Patch)
	}
	for _, artifact := range r.Artifacts {
		p.section("artifact "+artifact.Path, cmp.Or(artifact.File, "not kept: "+artifact.Skipped))
	}
	p.learned(r.Learned)
	if r.Drift != nil {
		p.section(fmt.Sprintf("message %d differed when its call was run again", r.Drift.Message), "was: "+r.Drift.Was+"\nnow: "+r.Drift.Now)
	}
	if r.Error != nil {
		p.section("error from the "+r.Error.Source, r.Error.Message)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Scores)) {
		p.section(fmt.Sprintf("score %s: %.4g", name, r.Scores[name].Value), r.Scores[name].Reason)
	}
	p.section(fmt.Sprintf("%s (%s), reward %s, %s, %.1f s", r.Status, r.StopReason, reward(r), text.Count(turns(r), "turn"), r.Seconds), usage(r.Usage))
	fmt.Fprintln(p.w)
}

// fields shows a JSON object one field to a line, with its texts unescaped. Anything else stays as it is.
func fields(object string) string {
	decoder := json.NewDecoder(strings.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid([]byte(object)) {
		return object
	}
	var out strings.Builder
	for decoder.More() {
		var raw json.RawMessage
		name, _ := decoder.Token()
		_ = decoder.Decode(&raw) // the object is valid
		value := cmp.Or(strings.TrimRight(expr.Text(raw), "\n"), string(raw))
		if strings.Contains(value, "\n") {
			value = "\n  " + strings.ReplaceAll(value, "\n", "\n  ")
		}
		fmt.Fprintf(&out, "%s: %s\n", name, value)
	}
	return out.String()
}

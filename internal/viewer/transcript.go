package viewer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/trajectory"
)

// transcript is an agent's messages as turns, each with the results of its calls.
type transcript struct {
	Turns []*turn
	// Children are the subagents that no call accounts for.
	Children []child
	// Asides are the calls of judges and simulated users, which are no part of the messages.
	Asides []aside
	// Exact means that the record has the sampled tokens, and that the marks of loss come from them.
	Exact bool
}

type turn struct {
	Anchor  string
	Role    trajectory.Role
	Speaker string
	Number  int    // among the agent's replies; 0 for another's turn
	Divider string // says how the history was compacted before it
	Notes   []string
	Step    *trajectory.Step
	Trained bool
	Loss    string

	Reasoning, Text *block
	Gist            string // the start of what is folded: the reasoning, or a system prompt
	Calls           []call

	key string // is equal for turns that say and do the same
}

type child struct {
	*transcript
	Record *trajectory.Record
	Goal   string
}

type aside struct {
	Title string
	Step  *trajectory.Step
	Reply *block
}

// reader turns one agent's record into a transcript.
type reader struct {
	typesetter
	*trajectory.Record
	episode  *trajectory.Outcome
	anchor   string
	steps    map[int]*trajectory.Step // by their message
	cuts     map[int]int              // the least that was seen of each message
	loss     map[int]int
	inner    map[string][]trajectory.InnerCall // by the call that made them, until it is shown
	children map[string][]int                  // likewise
	answered map[int]bool                      // the results that are shown with their calls
}

// newTranscript takes the episode's outcome apart from the record, since a subagent is trained on by its parent's.
func newTranscript(t typesetter, record *trajectory.Record, episode *trajectory.Outcome, anchor string) *transcript {
	r := &reader{
		typesetter: t, Record: record, episode: episode, anchor: anchor, steps: map[int]*trajectory.Step{}, cuts: map[int]int{},
		loss:  rollout.Loss(&trajectory.Record{Outcome: *episode, Steps: record.Steps}),
		inner: map[string][]trajectory.InnerCall{}, children: map[string][]int{}, answered: map[int]bool{},
	}
	out := &transcript{}
	for i := range record.Steps {
		step := &record.Steps[i]
		if out.Exact = out.Exact || step.Tokens != nil; step.Message >= 0 {
			r.steps[step.Message] = step
			maps.Copy(r.cuts, step.Cuts)
		} else {
			title := map[string]string{trajectory.StepJudge: "Judge " + step.Scorer, trajectory.StepUser: "Simulated user"}[step.Role]
			out.Asides = append(out.Asides, aside{cmp.Or(title, step.Role), step, t.prose(step.Reply)})
		}
	}
	for _, c := range record.InnerCalls {
		r.inner[c.Within] = append(r.inner[c.Within], c)
	}
	for i, c := range record.Children {
		r.children[c.ParentCall] = append(r.children[c.ParentCall], i)
	}
	out.Turns = r.turns(out.Exact)
	for _, id := range slices.Sorted(maps.Keys(r.children)) {
		out.Children = append(out.Children, r.takeChildren(id)...)
	}
	return out
}

func (r *reader) turns(exact bool) (turns []*turn) {
	last := &trajectory.Step{} // the agent's
	replies := 0
	for i, m := range r.Messages {
		if r.answered[i] {
			continue
		}
		t := r.turn(i, m)
		if m.Role == trajectory.RoleAssistant && m.Origin != trajectory.OriginPrefill && m.Origin != trajectory.OriginSummary {
			replies++
			t.Number = replies
		}
		if t.Step != nil && t.Step.Role == trajectory.StepAgent {
			t.Divider, last = compaction(last, t.Step), t.Step
		}
		t.Trained, t.Loss = m.Role == trajectory.RoleAssistant && m.Origin == "" && r.episode.Error == nil, "masked"
		if exact {
			t.Trained = r.loss[i] > 0
		}
		if t.Trained && exact {
			t.Loss = "loss on " + count(r.loss[i], "token")
		} else if t.Trained {
			t.Loss = "loss"
		}
		turns = append(turns, t)
	}
	return turns
}

// compaction says what a call of the agent's was no longer shown, if that has changed since its last.
func compaction(last, step *trajectory.Step) string {
	var lost []string
	if n := unseen(step); n > unseen(last) {
		lost = append(lost, "did not see "+count(n, "earlier message"))
	}
	if len(step.Cuts) > 0 && !maps.Equal(step.Cuts, last.Cuts) {
		lost = append(lost, "saw only the ends of "+count(len(step.Cuts), "earlier result"))
	}
	if lost == nil {
		return ""
	}
	return "Compacted: from here the model " + strings.Join(lost, ", and ")
}

// unseen counts the messages before a step's reply that it was not sent. A step with no context does not say.
func unseen(step *trajectory.Step) int {
	if len(step.Context) == 0 {
		return 0
	}
	n := step.Message
	for _, span := range step.Context {
		n -= span[1] - span[0]
	}
	return n
}

func (r *reader) turn(i int, m trajectory.Message) *turn {
	t := &turn{
		Anchor: fmt.Sprint(r.anchor, "-", i), Role: m.Role, Speaker: speaker(m), Step: r.steps[i],
		Reasoning: r.prose(m.Reasoning), Gist: plain(cmp.Or(m.Reasoning, m.Content)), Text: r.prose(m.Content),
	}
	if m.Role == trajectory.RoleTool {
		t.Text = r.code(m.Content)
	}
	if m.Origin == trajectory.OriginSummary {
		t.Divider = "Compacted: this summary replaces earlier turns"
	}
	if t.Step != nil {
		t.Notes = stepNotes(t.Step)
	}
	said := []string{string(m.Role), m.Content}
	for _, c := range m.ToolCalls {
		at := r.resultOf(i, c.ID)
		t.Calls, said = append(t.Calls, r.call(c, at, t.Step)), append(said, c.Function.Name, c.Function.Arguments)
		if at >= 0 {
			said = append(said, r.Messages[at].Content)
		}
	}
	t.key = digest(strings.Join(said, "\x00"))
	return t
}

func speaker(m trajectory.Message) string {
	switch m.Origin {
	case trajectory.OriginSummary:
		return "Summary"
	case trajectory.OriginUserSim:
		return "Simulated user"
	case trajectory.OriginHarness:
		return "Harness"
	}
	name := map[trajectory.Role]string{
		trajectory.RoleSystem: "System", trajectory.RoleUser: "User", trajectory.RoleAssistant: "Agent", trajectory.RoleTool: "Result of no call",
	}[m.Role]
	if name = cmp.Or(name, string(m.Role)); m.Origin != "" {
		name += " (" + string(m.Origin) + ")"
	}
	return name
}

func stepNotes(step *trajectory.Step) (notes []string) {
	if step.Fallback {
		notes = append(notes, "fallback: "+step.Model)
	}
	if step.Retries > 0 {
		notes = append(notes, count(step.Retries, "retry"))
	}
	if step.FinishReason == "length" {
		notes = append(notes, "cut by the output cap")
	}
	return notes
}

// resultOf returns the index of the result of a message's call, or -1. Ids may repeat from turn to turn.
func (r *reader) resultOf(message int, id string) int {
	for i := message + 1; i < len(r.Messages) && r.Messages[i].Role != trajectory.RoleAssistant; i++ {
		if m := r.Messages[i]; m.Role == trajectory.RoleTool && m.ToolCallID == id && !r.answered[i] {
			r.answered[i] = true
			return i
		}
	}
	return -1
}

func (r *reader) call(made trajectory.ToolCall, result int, step *trajectory.Step) call {
	var content *string
	if result >= 0 {
		content = &r.Messages[result].Content
	}
	c := r.newCall(made.Function.Name, made.Function.Arguments, content)
	if step != nil && step.Repaired[made.ID] != "" {
		c.Notes = append(c.Notes, "written as "+step.Repaired[made.ID])
	}
	if kept, cut := r.cuts[result]; cut {
		c.Notes = append(c.Notes, "later cut to "+size(int64(kept)))
	}
	c.Drifted = r.Drift != nil && r.Drift.Message == result
	for _, inner := range r.inner[made.ID] {
		c.Inner = append(c.Inner, r.newCall(inner.Name, inner.Arguments, &inner.Result))
	}
	delete(r.inner, made.ID)
	c.Children = r.takeChildren(made.ID)
	return c
}

func (r *reader) takeChildren(call string) (children []child) {
	for _, i := range r.children[call] {
		c := child{Record: r.Children[i], transcript: newTranscript(r.typesetter, r.Children[i], r.episode, fmt.Sprint(r.anchor, "c", i))}
		if at := slices.IndexFunc(c.Record.Messages, func(m trajectory.Message) bool { return m.Role == trajectory.RoleUser }); at >= 0 {
			c.Goal = plain(c.Record.Messages[at].Content)
		}
		children = append(children, c)
	}
	delete(r.children, call)
	return children
}

// Troubled reports whether one of the turn's calls failed, or exited with an error.
func (t *turn) Troubled() bool {
	return slices.ContainsFunc(t.Calls, func(c call) bool { return c.Failed || c.Exit != 0 })
}

// Did says in a few words what the turn did.
func (t *turn) Did() string {
	var names []string
	for _, c := range t.Calls {
		names = append(names, c.Name)
	}
	return cmp.Or(strings.Join(slices.Compact(names), ", "), "reply")
}

// Replies returns how many of the turns are the agent's.
func (t *transcript) Replies() (n int) {
	for _, one := range t.Turns {
		n = max(n, one.Number)
	}
	return n
}

// Trouble returns the turns in which a call failed.
func (t *transcript) Trouble() []*turn {
	return slices.DeleteFunc(slices.Clone(t.Turns), func(one *turn) bool { return !one.Troubled() })
}

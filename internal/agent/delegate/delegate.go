// Package delegate has the tool with which an agent hands work to subagents.
package delegate

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const childInstructions = `You are a subagent. Another agent has given you one part of its work, and shares its files with you.
Other subagents may be at work there too, so keep to your own part. Nobody can answer questions.
Only your final answer goes back: say in it what you did and found, and which files you changed.`

// Name is that of the tool.
const Name = "delegate_task"

// Path returns a subagent's numbers, as 2 and 1 for the first child of the second. It is
// empty for the episode's own agent, and for a nil Caller.
func Path(c *agent.Caller) []string {
	if c == nil || c.Record().ParentCall == "" {
		return nil
	}
	return strings.Split(c.Record().ID, ".")[1:]
}

// Tool starts subagents, within its limits.
type Tool struct {
	MaxAtOnce   int // in one call
	MaxChildren int // of one agent
	// Agent returns the agent for a child. path numbers it within the episode, as 2 or 2.1.
	Agent func(path string) (*agent.Agent, error)
	// Instructions, if set, returns more for a child's system message.
	Instructions func() string
}

type assignment struct {
	Goal    string `json:"goal"`
	Context string `json:"context"`
}

// Spec implements [agent.Tool].
func (d Tool) Spec() trajectory.Tool {
	const one = `"goal":{"type":"string"},"context":{"type":"string","description":"All that it needs to know, as it sees none of this conversation."}`
	return trajectory.Tool{Type: "function", Function: trajectory.Function{
		Name: Name,
		Description: fmt.Sprintf("Hand work to a subagent, which has your tools and your files but a history of its own, and get its answer. "+
			"Give goal for one, or tasks for up to %d that work side by side. What they spend comes out of your own limits.", d.MaxAtOnce),
		Parameters: json.RawMessage(`{"type":"object","properties":{` + one + `,"tasks":{"type":"array","items":{"type":"object","properties":{` + one + `},"required":["goal"]}}}}`),
	}}
}

// Call implements [agent.Tool].
func (d Tool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	caller := agent.CallerOf(ctx)
	parent := caller.Record()
	tasks, problem := d.read(arguments, len(parent.Children))
	if problem != "" {
		return agent.Problem("%s", problem), nil
	}
	system := childInstructions
	if d.Instructions != nil {
		system = strings.TrimSpace(system + "\n\n" + d.Instructions())
	}
	var children []agent.Child
	for i, task := range tasks {
		record := &trajectory.Record{Toolsets: parent.Toolsets, Outcome: trajectory.Outcome{
			ID: fmt.Sprint(parent.ID, ".", len(parent.Children)+i+1), TaskID: parent.TaskID, Sample: parent.Sample, Model: parent.Model, Scripted: parent.Scripted,
		}}
		record.Messages = []trajectory.Message{
			{Role: trajectory.RoleSystem, Content: system},
			{Role: trajectory.RoleUser, Content: strings.TrimSpace(task.Goal + "\n\n" + task.Context)},
		}
		_, path, _ := strings.Cut(record.ID, ".")
		a, err := d.Agent(path)
		if err != nil {
			return "", err
		}
		children = append(children, agent.Child{Agent: a, Record: record})
	}
	if err := caller.Delegate(ctx, children); err != nil {
		return "", err
	}
	return report(children), nil
}

func (d Tool) read(arguments json.RawMessage, had int) (tasks []assignment, problem string) {
	var a struct {
		assignment
		Tasks []assignment `json:"tasks"`
	}
	if err := json.Unmarshal(arguments, &a); err != nil {
		return nil, "goal and context must be text, and tasks a list of objects with those two"
	}
	if tasks = a.Tasks; len(tasks) == 0 {
		tasks, a.Context = []assignment{a.assignment}, ""
	}
	for i, task := range tasks {
		if tasks[i].Context = strings.TrimSpace(a.Context + "\n\n" + task.Context); strings.TrimSpace(task.Goal) == "" {
			return nil, "give a goal, or tasks that each have one"
		}
	}
	if most := min(d.MaxAtOnce, d.MaxChildren-had); len(tasks) > most {
		return nil, fmt.Sprintf("no subagent was started, as you may start at most %d now: do the rest yourself", most)
	}
	return tasks, ""
}

// report holds no time, which would differ when the episode is resumed.
func report(children []agent.Child) string {
	type answer struct {
		TaskIndex int    `json:"task_index"`
		Status    string `json:"status"`
		Summary   string `json:"summary"`
		APICalls  int    `json:"api_calls"`
	}
	var all struct {
		Results []answer `json:"results"`
	}
	for i, child := range children {
		r, status := child.Record, string(child.Record.StopReason)
		if r.StopReason == trajectory.StopAnswer {
			status = string(trajectory.StatusCompleted)
		}
		all.Results = append(all.Results, answer{i, status, text.Ends(r.Output, 16<<10), len(r.Steps)})
	}
	return jsontext.String(all)
}

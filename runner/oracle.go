package runner

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

// playOracle runs the task's solution through the terminal tool, as an agent would.
// It answers with what that printed, or else with the target.
func (r *run) playOracle(ctx context.Context, task *datasets.Task, w *workspace, record *trajectory.Record) (err error) {
	timeout := r.job.Agent.Timeout
	a := agent.Agent{Model: oracle(task), Timeout: timeout, Ready: w.wait}
	if task.Solution != "" {
		if a.Tools, err = tools.New(tools.Workspace{Sandbox: w.get, CommandTimeout: 2 * timeout}, "terminal"); err != nil {
			return err
		}
	}
	err = a.Run(ctx, record)
	record.Steps = nil // no model was called
	return err
}

func oracle(task *datasets.Task) model.Model {
	solved := task.Solution == ""
	return model.Func(func(_ context.Context, request model.Request) (model.Reply, error) {
		reply := trajectory.Message{Role: trajectory.RoleAssistant, Origin: trajectory.OriginHarness}
		if !solved {
			solved = true
			reply.ToolCalls = []trajectory.ToolCall{trajectory.NewToolCall("", "terminal", `{"command":`+jsontext.String(task.Solution)+"}")}
			return model.Reply{Message: reply}, nil
		}
		var ran struct{ Output string }
		if task.Solution != "" {
			_ = json.Unmarshal([]byte(request.Messages[len(request.Messages)-1].Content), &ran) // a tool's result is JSON
		}
		if reply.Content = strings.TrimSpace(ran.Output); reply.Content == "" && task.Target != nil {
			reply.Content = *task.Target
		}
		return model.Reply{Message: reply}, nil
	})
}

// Package process lets an agent run commands in the background, and follow them.
package process

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/agent/delegate"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
)

// An agent may have maxRunning processes at once. Of those that have ended, the oldest goes once it has maxKnown in all.
const (
	maxRunning = 16
	maxKnown   = 32
	maxInput   = 1 << 20
)

// Tools returns a terminal that can start commands in the background, and the tool process to follow them. w must have its
// limits. They need no closing: what is left running ends with the sandbox, so that a grader can reach it.
func Tools(w tools.Workspace) ([]agent.Tool, error) {
	plain, err := tools.New(w, "terminal")
	if err != nil {
		return nil, err
	}
	all := &processes{Workspace: w, byAgent: map[string][]*process{}}
	return []agent.Tool{all.terminal(plain[0]), all.tool()}, nil
}

// processes are one episode's. Each agent counts its own, so that no id depends on which subagent is faster.
type processes struct {
	tools.Workspace

	mu      sync.Mutex
	byAgent map[string][]*process // by the start of their ids: "" for the episode's agent, "2." for its second child
}

func ownerOf(ctx context.Context) (owner string) {
	for _, number := range delegate.Path(agent.CallerOf(ctx)) {
		owner += number + "."
	}
	return owner
}

type terminalArguments struct {
	Command    string `json:"command"`
	Timeout    int    `json:"timeout"`
	Workdir    string `json:"workdir"`
	Background bool   `json:"background,omitempty"`
}

func (all *processes) terminal(plain agent.Tool) agent.Tool {
	return tools.Func("terminal",
		"Run a shell command, and get its output and exit code. The current folder and exported variables carry over "+
			"to the next call. The command gets no input, so it cannot prompt, unless it runs in the background.",
		`{"type": "object", "properties": {
			"command": {"type": "string"},
			"background": {"type": "boolean", "description": "Return at once, with a session_id for the process tool. For servers, long work and programs that read input."},
			"timeout": {"type": "integer", "minimum": 0, "description": "Seconds until the command is killed. One in the background has no limit."},
			"workdir": {"type": "string", "description": "A folder for this command alone."}
		}, "required": ["command"]}`,
		func(ctx context.Context, a terminalArguments) (any, error) {
			if a.Background && !strings.ContainsRune(a.Command+a.Workdir, 0) { // which plain refuses
				return all.start(ctx, a)
			}
			a.Background = false
			result, err := plain.Call(ctx, json.RawMessage(jsontext.String(a)))
			return json.RawMessage(result), err
		})
}

func (all *processes) start(ctx context.Context, a terminalArguments) (any, error) {
	owner := ownerOf(ctx)
	all.mu.Lock()
	own := slices.Clone(all.byAgent[owner]) // only this agent changes them
	all.mu.Unlock()
	number := 1
	if len(own) > 0 {
		number = own[len(own)-1].number + 1
	}
	if len(a.Command) > maxInput {
		return nil, tools.Mistakef("a command in the background may be up to %d MiB: put it in a file", maxInput>>20)
	} else if len(slices.DeleteFunc(slices.Clone(own), (*process).hasEnded)) >= maxRunning {
		return nil, tools.Mistakef("%d processes are running already: kill one, or wait for it", maxRunning)
	}
	sandbox, err := all.Sandbox(ctx)
	if err != nil {
		return nil, err
	}
	spawned, err := sandbox.Spawn(ctx, env.Command{Script: "exec 2>&1; " + a.Command, Session: true, Dir: a.Workdir})
	if err != nil {
		return nil, cmp.Or(all.probe(ctx), err)
	}
	if len(own) >= maxKnown {
		oldest := slices.IndexFunc(own, (*process).hasEnded)
		_ = own[oldest].Close() // it never fails
		own = slices.Delete(own, oldest, oldest+1)
	}
	started := follow(spawned, fmt.Sprint("proc_", owner, number), number, a.Command)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byAgent[owner] = append(own, started)
	return processResult{ID: started.id, Status: "running"}, nil
}

// probe fails if the sandbox is lost, or if the agent has wrecked it, by using up its processes, say.
func (all *processes) probe(ctx context.Context) error {
	sandbox, err := all.Sandbox(ctx)
	if err == nil {
		_, err = sandbox.Run(ctx, env.Command{Timeout: all.CommandTimeout})
	}
	return err
}

// visible leaves out the processes of agents that may be at work beside this one.
func (all *processes) visible(owner string) (list []*process) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, other := range slices.Sorted(maps.Keys(all.byAgent)) {
		if strings.HasPrefix(owner, other) || strings.HasPrefix(other, owner) {
			list = append(list, all.byAgent[other]...)
		}
	}
	return list
}

type processArguments struct {
	Action  string `json:"action"`
	ID      string `json:"session_id"`
	Data    string `json:"data"`
	Timeout int    `json:"timeout"`
	Offset  int    `json:"offset"`
	Limit   int    `json:"limit"`
}

type processResult struct {
	ID         string  `json:"session_id"`
	Command    string  `json:"command,omitempty"`
	Status     string  `json:"status"`
	ExitCode   *int    `json:"exit_code,omitempty"`
	Preview    *string `json:"output_preview,omitempty"`
	Output     *string `json:"output,omitempty"`
	TotalLines int     `json:"total_lines,omitempty"`
	Hint       string  `json:"hint,omitempty"`
}

func (all *processes) tool() agent.Tool {
	return tools.Func("process", "Follow the commands that terminal started in the background. poll gives the status and the latest output, "+
		"log any lines of it, and wait returns at the exit. write sends data to the input, submit adds a newline, and close ends the input. "+
		"There is no terminal, so a program may hold its output back until it is told to flush.",
		`{"type": "object", "properties": {
			"action": {"type": "string", "enum": ["list", "poll", "log", "wait", "kill", "write", "submit", "close"]},
			"session_id": {"type": "string", "description": "For all but list."},
			"data": {"type": "string"},
			"timeout": {"type": "integer", "minimum": 0, "description": "Seconds to wait. The process lives on after them."},
			"offset": {"type": "integer", "minimum": 0, "description": "The first line for log, counting from 1; by default the last lines."},
			"limit": {"type": "integer", "minimum": 0, "description": "How many lines; 200 by default."}
		}, "required": ["action"]}`, all.act)
}

func (all *processes) act(ctx context.Context, a processArguments) (any, error) {
	list := all.visible(ownerOf(ctx))
	if a.Action == "list" {
		found := []processResult{}
		for _, each := range list {
			result := each.status()
			result.Command = text.Line(each.command, 200)
			found = append(found, result)
		}
		return struct {
			Processes []processResult `json:"processes"`
		}{found}, nil
	}
	i := slices.IndexFunc(list, func(each *process) bool { return each.id == a.ID })
	if i < 0 {
		return nil, tools.Mistakef("there is no process %q: give a session_id from the action list", text.Line(a.ID, 40))
	}
	return all.actOn(ctx, list[i], a)
}

func (all *processes) actOn(ctx context.Context, proc *process, a processArguments) (result processResult, err error) {
	switch a.Action {
	case "poll", "log":
	case "wait":
		select {
		case <-proc.ended:
		case <-time.After(cmp.Or(time.Duration(min(a.Timeout, 1e9))*time.Second, all.CommandTimeout)):
		case <-ctx.Done():
			err = ctx.Err()
		}
	case "kill":
		proc.kill()
	case "write":
		err = proc.send(ctx, a.Data, false)
	case "submit":
		err = proc.send(ctx, a.Data+"\n", false)
	case "close":
		err = proc.send(ctx, a.Data, true)
	default:
		err = tools.Mistakef("action must be list, poll, log, wait, kill, write, submit or close")
	}
	if result = proc.status(); err == nil && result.Status == "exited" && *result.ExitCode == 137 {
		err = all.probe(ctx) // the loss of the sandbox looks the same
	}
	switch a.Action {
	case "poll":
		kept, _ := proc.log.read()
		result.Preview = new(text.Valid(text.Tail(kept, min(1000, all.MaxOutput))))
	case "wait":
		kept, _ := proc.log.read()
		if result.Output = new(text.Valid(text.Tail(kept, all.MaxOutput))); len(kept) > all.MaxOutput {
			result.Hint = "this is the end of the output: log has more"
		}
	case "log":
		proc.log.page(&result, a.Offset, cmp.Or(a.Limit, 200), all.MaxOutput)
	}
	return result, err
}

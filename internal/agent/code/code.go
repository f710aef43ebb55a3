// Package code has the tool execute_code, which runs a model's Python script that calls its other tools.
package code

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // for the Python that runs a script
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/agent/delegate"
	"github.com/volley/volley/internal/agent/toolsearch"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

var (
	//go:embed python/driver.py
	driverSource string
	//go:embed python/volley_tools.py
	moduleSource string
)

const (
	// Check is a command that succeeds in a sandbox where the tool works.
	Check = `python3 -c 'import json, socket, subprocess, sys; sys.exit(sys.version_info < (3, 7))'`
	// driverGrace is how long past its limit a script's driver may stay silent.
	driverGrace = 30 * time.Second
)

// Limits are those of each script.
type Limits struct {
	MaxCalls int           // of other tools; 50 if zero
	Timeout  time.Duration // without the time of those calls; 5 minutes if zero
}

type runner struct {
	Limits
	tools.Workspace
}

// Tool returns the tool, working in w, which must have its MaxOutput.
func Tool(limits Limits, w tools.Workspace) agent.Tool {
	c := runner{Limits{cmp.Or(limits.MaxCalls, 50), cmp.Or(limits.Timeout, 5*time.Minute)}, w}
	return tools.Func("execute_code",
		"Run a Python script that calls your other tools, and get only what it prints. Use it to loop, filter or chain many calls in one step. "+
			"Each tool is a function of the module volley_tools, which takes its arguments by name and returns its result, parsed: "+
			"`from volley_tools import NAME`. A call that fails returns a dict with the key error. "+
			fmt.Sprintf("A script may make %d calls and run for %v. ", c.MaxCalls, c.Timeout)+
			"It cannot delegate or ask the user, and neither its variables nor its processes outlive it.",
		`{"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}`, c.run)
}

type arguments struct {
	Code string `json:"code"`
}

type codeResult struct {
	Status   string `json:"status"`
	Output   string `json:"output"`
	Calls    int    `json:"tool_calls_made"`
	ExitCode int    `json:"exit_code,omitempty"`
	Error    string `json:"error,omitempty"`
}

// driverJob is the first line that python/driver.py gets.
type driverJob struct {
	Folder    string            `json:"folder"`
	Files     map[string]string `json:"files"`
	MaxOutput int               `json:"max_output"`
	Seconds   float64           `json:"seconds"`
}

// driverLine is a line that it sends: a call, or else how the script ended.
type driverLine struct {
	Call     *trajectory.FunctionCall `json:"call"`
	Output   string                   `json:"output"`
	ExitCode int                      `json:"exit_code"`
	Late     bool                     `json:"late"`
}

func (c runner) run(ctx context.Context, a arguments) (codeResult, error) {
	sandbox, err := c.Sandbox(ctx)
	if err != nil {
		return codeResult{}, err
	}
	caller := agent.CallerOf(ctx)
	var driver *env.Process
	if caller.OffClock(func() {
		driver, err = sandbox.Spawn(ctx, env.Command{Script: "exec python3 -I -c " + shquote.Word(driverSource), Session: true})
	}); err != nil {
		return codeResult{}, err
	}
	kill := func() { _ = driver.Close() } // it never fails
	defer kill()
	defer context.AfterFunc(ctx, kill)()
	backstop := time.AfterFunc(c.Timeout+driverGrace, kill)
	defer backstop.Stop()

	calls, lines := 0, bufio.NewScanner(driver)
	lines.Buffer(nil, 6*c.MaxOutput+8<<20)
	for reply := jsontext.String(c.job(caller, sandbox, a.Code)); ; {
		_, _ = io.WriteString(driver, reply+"\n") // if this fails, no line comes
		var line driverLine
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &line) != nil {
			return cutShort(ctx, sandbox, driver, calls)
		}
		if line.Call == nil {
			return c.result(line, calls), nil
		}
		if calls, reply = calls+1, ""; calls > c.MaxCalls {
			continue
		}
		backstop.Stop()
		result := agent.Problem("a script cannot call %s", line.Call.Name)
		if scriptable(line.Call.Name) {
			if result, err = caller.Invoke(ctx, *line.Call); err != nil {
				return codeResult{}, err
			}
		}
		reply = jsontext.String(result)
		backstop.Reset(c.Timeout + driverGrace)
	}
}

func scriptable(name string) bool {
	return !slices.Contains([]string{"execute_code", delegate.Name, "clarify", toolsearch.RelayName}, name)
}

func (c runner) job(caller *agent.Caller, sandbox *env.Sandbox, code string) driverJob {
	functions := map[string][]string{}
	for _, t := range caller.Tools() {
		if f := t.Spec().Function; scriptable(f.Name) {
			functions[f.Name] = []string{}
		}
	}
	for _, spec := range caller.Record().Tools { // a record has no other tool's schema, so a replay could not place its arguments
		if f := spec.Function; scriptable(f.Name) {
			functions[f.Name] = parameterOrder(f.Parameters)
		}
	}
	return driverJob{
		Folder:    sandbox.Layout().Scratch + "/code" + strings.Join(delegate.Path(caller), "."), // a traceback shows it, so it is not random
		MaxOutput: c.MaxOutput, Seconds: c.Timeout.Seconds(),
		Files: map[string]string{"script.py": code, "volley_tools.py": moduleSource, "hermes_tools.py": moduleSource, "tools.json": jsontext.String(functions)},
	}
}

// parameterOrder puts the required ones first.
func parameterOrder(schema json.RawMessage) []string {
	names := []string{}
	for _, list := range gjson.GetManyBytes(schema, "required", "properties.@keys") {
		for _, name := range list.Array() {
			if name.Str != "" && !slices.Contains(names, name.Str) {
				names = append(names, name.Str)
			}
		}
	}
	return names
}

func (c runner) result(end driverLine, calls int) codeResult {
	r := codeResult{Status: "error", Output: text.Ends(text.Valid(end.Output), c.MaxOutput+64), Calls: min(calls, c.MaxCalls), ExitCode: end.ExitCode}
	switch {
	case calls > c.MaxCalls:
		r.Error = fmt.Sprintf("killed, as a script may make only %s: do the rest in another", text.Count(c.MaxCalls, "call"))
	case end.Late:
		r.Status, r.ExitCode, r.Error = "timeout", 124, fmt.Sprintf("killed after %v", c.Timeout)
	case end.ExitCode == 0:
		r.Status = "success"
	}
	return r
}

// cutShort tells a driver that the agent has broken or killed from a sandbox that has failed.
func cutShort(ctx context.Context, sandbox *env.Sandbox, driver *env.Process, calls int) (codeResult, error) {
	defer time.AfterFunc(time.Second, func() { _ = driver.Close() }).Stop()
	ended, err := driver.Wait(ctx)
	if err == nil {
		_, err = sandbox.Run(ctx, env.Command{Script: ":"})
	}
	return codeResult{Status: "error", Output: text.Tail(ended.Output, 2000), Calls: calls, ExitCode: ended.ExitCode, Error: "python3 did not start, or was killed"}, err
}

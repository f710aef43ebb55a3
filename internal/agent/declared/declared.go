// Package declared has the tools that a job declares, which a command in the sandbox carries out.
package declared

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/schemas"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	variablePrefix = "ARG_"
	maxVariable    = 100 << 10 // Linux takes little more
)

// Tool is one that has been checked, for any number of episodes.
type Tool struct {
	function  trajectory.Function
	run       string
	timeout   time.Duration
	schema    *jsonschema.Schema
	variables []string // the parameters that run names
}

// New checks a tool, and returns an error that starts with the key that is wrong. run gets the arguments as JSON on its
// standard input, and each parameter x that it names as ARG_x in that variable too. With no timeout it has the workspace's.
func New(f trajectory.Function, run string, timeout time.Duration) (*Tool, error) {
	if len(f.Parameters) == 0 {
		f.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	compiled, err := schemas.Compile(string(f.Parameters))
	switch {
	case !regexp.MustCompile(`^[a-zA-Z][\w-]{0,63}$`).MatchString(f.Name):
		return nil, fmt.Errorf("name is %q, which a provider would refuse: start with a letter, and use at most 64 letters, digits, _ and -", text.Line(f.Name, 80))
	case strings.TrimSpace(f.Description) == "":
		return nil, errors.New("description is missing: tell the model what the tool does")
	case strings.TrimSpace(run) == "" || strings.ContainsRune(run, 0):
		return nil, errors.New("run is missing: give the command, such as `run: python3 lookup.py`")
	case regexp.MustCompile(`\{\{\s*\w+\s*\}\}`).MatchString(run):
		return nil, errors.New(`run is no template: it finds the argument x in "$ARG_x", and all of them as JSON on standard input`)
	case timeout < 0:
		return nil, errors.New("timeout must be more than 0")
	case err != nil:
		return nil, fmt.Errorf("parameters %w", err)
	case gjson.GetBytes(f.Parameters, "type").Str != "object":
		return nil, errors.New("parameters must have `type: object`, as providers take no other")
	}
	var known []string
	for _, name := range gjson.GetBytes(f.Parameters, "properties.@keys").Array() {
		known = append(known, name.Str)
	}
	d := &Tool{function: f, run: run, timeout: timeout, schema: compiled}
	for _, match := range regexp.MustCompile(`\b`+variablePrefix+`(\w+)`).FindAllStringSubmatch(run, -1) {
		if d.variables = append(d.variables, match[1]); !slices.Contains(known, match[1]) {
			return nil, fmt.Errorf("run names %s, and there is no parameter %q: %s", match[0], match[1], text.Suggest(match[1], known))
		}
	}
	return d, nil
}

// In returns the tool, working in w, which must have its limits.
func (d *Tool) In(w tools.Workspace) agent.Tool { return bound{d, w} }

type bound struct {
	*Tool
	workspace tools.Workspace
}

// outcome has the shape of the terminal's result.
type outcome struct {
	Output   string `json:"output"`
	ExitCode int    `json:"exit_code"`
	Error    string `json:"error,omitempty"`
}

func (t bound) Spec() trajectory.Tool {
	return trajectory.Tool{Type: "function", Function: t.function}
}

func (t bound) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	cmd, err := t.command(arguments)
	if err != nil {
		return agent.Problem("%s", text.Ends(err.Error(), 2000)), nil
	}
	sandbox, err := t.workspace.Sandbox(ctx)
	if err != nil {
		return "", err
	}
	got, err := sandbox.Run(ctx, cmd)
	if output := strings.TrimSpace(got.Output); got.ExitCode == 0 && strings.HasPrefix(output, "{") && json.Valid([]byte(output)) {
		return output, err
	}
	result := outcome{Output: got.Output, ExitCode: got.ExitCode}
	if got.TimedOut {
		result.Error = fmt.Sprintf("killed after %v", cmd.Timeout)
	}
	return jsontext.String(result), err
}

func (t bound) command(arguments json.RawMessage) (env.Command, error) {
	cmd := env.Command{Script: t.run, Env: map[string]string{}, Timeout: cmp.Or(t.timeout, t.workspace.CommandTimeout), MaxOutput: t.workspace.MaxOutput}
	if misfit := schemas.Misfit(t.schema, string(arguments)); misfit != "" {
		return cmd, errors.New("the arguments do not fit the schema: " + misfit)
	}
	var given map[string]json.RawMessage // of a key that is given twice, the one that was checked
	if err := json.Unmarshal(arguments, &given); err != nil {
		return cmd, err
	}
	cmd.Input = jsontext.String(given) + "\n"
	for _, name := range t.variables {
		value := gjson.ParseBytes(given[name]).String()
		if cmd.Env[variablePrefix+name] = value; len(value) > maxVariable || strings.ContainsRune(value, 0) {
			return cmd, fmt.Errorf("%s must be at most %d KiB, with no NUL character", name, maxVariable>>10)
		}
	}
	return cmd, nil
}

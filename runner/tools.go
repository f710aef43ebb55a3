package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/agent/code"
	"github.com/volley/volley/internal/agent/declared"
	"github.com/volley/volley/internal/agent/listing"
	"github.com/volley/volley/internal/agent/toolsearch"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/trajectory"
)

// ToolConfig declares a tool that a command in the sandbox carries out.
type ToolConfig struct {
	Name        string        `yaml:"name"`
	Description string        `yaml:"description"`
	Parameters  JSON          `yaml:"parameters,omitempty"` // a JSON Schema; none if empty
	Run         string        `yaml:"run"`
	Timeout     time.Duration `yaml:"timeout,omitempty"` // the agent's command_timeout if zero
}

// CodeExecutionConfig limits each script of the tool execute_code.
type CodeExecutionConfig struct {
	MaxCalls int `yaml:"max_calls,omitempty"` // of other tools; 50 if zero
	// Timeout leaves out the time of those calls, which have limits of their own. It is 5 minutes if zero.
	Timeout time.Duration `yaml:"timeout,omitempty"`
}

func prepareCode(_ context.Context, v *variant) (equipper, error) {
	config, python := v.job.Agent.CodeExecution, &requirement{
		command: code.Check, lack: "code_execution needs python3, at 3.7 or later, and the sandbox has none: use an image such as " + defaultImage,
	}
	var c checker
	c.need(config.MaxCalls >= 0 && config.MaxCalls <= 10_000, "agent.code_execution.max_calls", "must be from 1 to 10000")
	c.need(config.Timeout >= 0, "agent.code_execution.timeout", positive)
	return func(ctx context.Context, w *workspace, k *kit) error {
		k.add(code.Tool(code.Limits(config), w.toolPlace(w.get)))
		return python.check(ctx, w)
	}, c.err
}

func prepareDeclared(_ context.Context, v *variant) (equipper, error) {
	var all []*declared.Tool
	var needs []*requirement
	var programs []string
	for i, c := range v.job.Agent.Tools {
		d, err := declared.New(trajectory.Function{Name: c.Name, Description: c.Description, Parameters: json.RawMessage(c.Parameters)}, c.Run, c.Timeout)
		if err != nil {
			return nil, fmt.Errorf("agent.tools.%d.%w", i, err)
		}
		all = append(all, d)
		// One with a path may be the agent's to make.
		if first := strings.Fields(c.Run)[0]; slices.Contains(expr.Programs(c.Run), first) && !strings.Contains(first, "/") && !slices.Contains(programs, first) {
			programs, needs = append(programs, first), append(needs, &requirement{
				command: "command -v " + shquote.Word(first), lack: fmt.Sprintf("agent.tools.%d.run needs %s, and the sandbox has none: use an image that has it", i, first),
			})
		}
	}
	return func(ctx context.Context, w *workspace, k *kit) (err error) {
		for _, d := range all {
			k.searchable = append(k.searchable, d.In(w.toolPlace(w.get)))
		}
		for _, need := range needs {
			err = cmp.Or(err, need.check(ctx, w))
		}
		return err
	}, nil
}

const (
	defaultSchemaTokens = 10_000
	maxListedTools      = 128 // some providers take no more
)

// prepareListing gives the agent the job's own tools and its servers': as they are, or behind a search.
func prepareListing(_ context.Context, v *variant) (equipper, error) {
	var c checker
	c.need(*cmp.Or(v.job.Agent.MaxSchemaTokens, new(0)) >= 0, "agent.max_schema_tokens", notNegative)
	return func(_ context.Context, w *workspace, k *kit) error {
		var catalogue toolsearch.Catalogue
		for _, tool := range k.searchable {
			catalogue = append(catalogue, tool.Spec().Function)
		}
		search := catalogue.Tools()
		if err := checkNames(slices.Concat(k.tools, search, []agent.Tool{toolsearch.Relay()}, k.searchable)); err != nil {
			return blame(sourceSetup, err)
		}
		crowded := len(catalogue) > 0 && (len(jsontext.String(catalogue))/4 > w.schemaTokens() || len(k.tools)+len(catalogue) > maxListedTools)
		if w.old != nil { // the tools from outside are not there to be found, so a search gives what it gave
			search, crowded = nil, slices.ContainsFunc(w.old.Tools, func(t trajectory.Tool) bool { return t.Function.Name == toolsearch.RelayName })
		}
		if !crowded {
			k.add(k.searchable...)
			return nil
		}
		k.add(append(search, toolsearch.Relay())...)
		for _, tool := range k.searchable {
			k.add(listing.Unlisted{Tool: tool})
		}
		return nil
	}, c.err
}

func (v *variant) schemaTokens() int {
	if given := v.job.Agent.MaxSchemaTokens; given != nil {
		return *given
	}
	return min(cmp.Or(v.job.Model.ContextWindow/10, defaultSchemaTokens), defaultSchemaTokens)
}

// checkNames takes - and _ for the same, as a script must.
func checkNames(all []agent.Tool) error {
	seen := map[string]bool{}
	for _, tool := range all {
		name := strings.ReplaceAll(tool.Spec().Function.Name, "-", "_")
		if seen[name] {
			return fmt.Errorf("two tools would be called %s: rename the one in agent.tools, or exclude the server's", name)
		}
		seen[name] = true
	}
	return nil
}

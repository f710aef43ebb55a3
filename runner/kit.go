package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/trajectory"
)

// ability is something that a job can give its agent, outside the loop. It is off unless the job names it.
type ability struct {
	toolset string                  // its name in agent.toolsets,
	named   func(*AgentConfig) bool // or else whether the job's other keys ask for it
	sandbox bool                    // it needs one
	// outside means that its results come from beyond the episode. So when a run is replayed
	// or scored it is not prepared, and its tools give the results that were recorded.
	outside bool
	// rehearsed means that only equipping an agent shows whether it can work, which a run then tries first.
	rehearsed bool
	// prepare checks what it can before anything is spent, and returns what equips each attempt.
	prepare func(context.Context, *variant) (equipper, error)
}

// equipper adds to one attempt's kit. Nothing that it adds may be shared with another's.
type equipper func(context.Context, *workspace, *kit) error

// abilities returns them all, in the order that those without a toolset are added.
func abilities() []ability {
	all := []ability{
		{toolset: "delegation", outside: true, prepare: prepareDelegation},
		{toolset: "skills", prepare: prepareSkills},
		{toolset: "memory", outside: true, prepare: prepareMemory},
		{toolset: "session_search", outside: true, prepare: prepareSessionSearch},
		{toolset: "web", outside: true, prepare: prepareWeb},
		{toolset: "search", outside: true, prepare: prepareWebSearch},
		{toolset: "clarify", outside: true, prepare: prepareClarify},
		{named: func(a *AgentConfig) bool { return a.User != nil }, outside: true, prepare: prepareUser},
		{named: func(a *AgentConfig) bool { return len(a.Deny.Commands)+len(a.Deny.Paths) > 0 }, prepare: prepareDeny},
		{named: func(a *AgentConfig) bool { return a.Redact || len(a.Secrets) > 0 }, prepare: prepareMasking},
		{named: func(a *AgentConfig) bool { return len(a.Hooks) > 0 }, prepare: preparePrograms},

		{toolset: "code_execution", sandbox: true, rehearsed: true, prepare: prepareCode},
		{named: func(a *AgentConfig) bool { return len(a.Tools) > 0 }, sandbox: true, rehearsed: true, prepare: prepareDeclared},
		serversAbility(false), serversAbility(true),
		{named: func(a *AgentConfig) bool { return len(a.Tools)+len(a.MCP) > 0 }, prepare: prepareListing},
	}
	all = append(all, workAbilities()...)
	for _, name := range tools.Toolsets() {
		all = append(all, ability{toolset: name, sandbox: true, prepare: always(func(_ context.Context, w *workspace, k *kit) error {
			if name == "terminal" && slices.Contains(k.record.Toolsets, "process") { // which brings its own
				return nil
			}
			own, err := tools.New(w.toolPlace(w.get), name)
			k.add(own...)
			return err
		})})
	}
	return all
}

func always(equip equipper) func(context.Context, *variant) (equipper, error) {
	return func(context.Context, *variant) (equipper, error) { return equip, nil }
}

// Toolsets returns the names that agent.toolsets takes.
func Toolsets() (names []string) {
	for _, a := range abilities() {
		if a.toolset != "" {
			names = append(names, a.toolset)
		}
	}
	return slices.Sorted(slices.Values(names))
}

// readied is an ability that a variant's episodes may have.
type readied struct {
	ability
	equip equipper
}

// prepareAbilities also learns whether the agent needs a sandbox.
func (v *variant) prepareAbilities(ctx context.Context) error {
	config := &v.job.Agent
	for _, a := range v.options.Own.abilities() {
		if config.Kind != agentLoop || !slices.Contains(config.Toolsets, a.toolset) && (a.named == nil || !a.named(config)) {
			continue
		}
		if v.agentSandbox = v.agentSandbox || a.sandbox; v.auditing || a.outside && !v.acts() {
			continue
		}
		equip, err := a.prepare(ctx, v)
		if err != nil {
			return v.job.locate(err)
		}
		v.abilities = append(v.abilities, readied{a, equip})
	}
	return nil
}

// kit is what the agent has in one attempt.
type kit struct {
	record *trajectory.Record
	tools  []agent.Tool
	// searchable is the job's own tools and its servers', until prepareListing adds them to the others.
	searchable []agent.Tool
	// parentOnly names the tools that a subagent does not get. It shares the others, so a
	// tool that keeps something for each agent tells them apart by [agent.CallerOf].
	parentOnly []string
	prompt     []string // paragraphs for the system message
	users      []agent.User
	hooks      []agent.Hook
	done       []func() // called once the agent has stopped, the last first

	forChildren string                                       // the part of prompt that subagents get too
	pinned      func(*trajectory.Record) (lead, text string) // what an agent must not lose to compaction
}

func (k *kit) add(tools ...agent.Tool) { k.tools = append(k.tools, tools...) }

// equip makes the kit for a record whose Toolsets are set. The caller must close it, even after an error.
func (w *workspace) equip(ctx context.Context, record *trajectory.Record) (*kit, error) {
	k := &kit{record: record}
	for i, name := range append(slices.Clone(record.Toolsets), "") {
		for _, a := range w.abilities {
			if a.toolset != name || slices.Contains(record.Toolsets[:i], name) {
				continue
			}
			if err := a.equip(ctx, w, k); errors.Is(err, errNoSandbox) && w.dry {
				w.log("the real request also has what the agent finds in its sandbox")
			} else if err != nil {
				return k, err
			}
		}
	}
	k.hooks = append(k.hooks, w.options.Hooks...)
	return k, nil
}

func (k *kit) close() {
	for _, done := range slices.Backward(k.done) {
		done()
	}
}

// withPrompt returns messages whose system message ends in the kit's paragraphs.
func (k *kit) withPrompt(messages []trajectory.Message) []trajectory.Message {
	if len(k.prompt) == 0 {
		return messages
	}
	system := trajectory.Message{Role: trajectory.RoleSystem}
	if len(messages) > 0 && messages[0].Role == trajectory.RoleSystem {
		system, messages = messages[0], messages[1:]
	}
	system.Content = strings.TrimSpace(system.Content + "\n\n" + strings.Join(k.prompt, "\n\n"))
	return append([]trajectory.Message{system}, messages...)
}

package runner

import (
	"cmp"
	"context"

	"github.com/volley/volley/internal/agent/agentsmd"
	"github.com/volley/volley/internal/agent/process"
	"github.com/volley/volley/internal/agent/todo"
)

// workAbilities are those for long work in a repository.
func workAbilities() []ability {
	return []ability{
		{toolset: "process", sandbox: true, prepare: always(func(_ context.Context, w *workspace, k *kit) error {
			own, err := process.Tools(w.toolPlace(w.get))
			k.add(own...)
			return err
		})},
		{toolset: "todo", prepare: always(func(_ context.Context, _ *workspace, k *kit) error {
			list := &todo.Tool{}
			k.add(list)
			k.pinned = list.Pinned
			return nil
		})},
		// A replay keeps the system message that was recorded.
		{named: func(a *AgentConfig) bool { return a.AgentsMD }, sandbox: true, outside: true, prepare: prepareAgentsMD},
	}
}

func prepareAgentsMD(_ context.Context, v *variant) (equipper, error) {
	limit := cmp.Or(v.job.Agent.MaxAgentsMD, 32<<10)
	var c checker
	c.need(limit >= 256 && limit <= 4<<20, "agent.max_agents_md", "must be from 256 bytes to 4MiB")
	return func(ctx context.Context, w *workspace, k *kit) error {
		sandbox, err := w.get(ctx)
		if err != nil {
			return err
		}
		found, err := agentsmd.Prompt(ctx, sandbox, int(limit))
		if found = w.mask(found); found != "" {
			k.prompt, k.forChildren = append(k.prompt, found), found
		}
		return err
	}, c.err
}

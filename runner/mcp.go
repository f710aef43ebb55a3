package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/env"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/internal/agent/mcp"
	"github.com/volley/volley/internal/headers"
	"github.com/volley/volley/internal/hostprogram"
	"github.com/volley/volley/trajectory"
)

// serversAbility is the job's MCP servers outside the sandbox, or else those in it.
func serversAbility(outside bool) ability {
	chosen := func(a *AgentConfig) []mcp.Server {
		return slices.DeleteFunc(slices.Clone(a.MCP), func(s mcp.Server) bool { return mcp.Outside(s) != outside })
	}
	return ability{
		named: func(a *AgentConfig) bool { return len(chosen(a)) > 0 }, sandbox: !outside, outside: outside, rehearsed: true,
		prepare: func(_ context.Context, v *variant) (equipper, error) {
			servers := chosen(&v.job.Agent)
			return func(ctx context.Context, w *workspace, k *kit) error { return w.openServers(ctx, k, servers) }, v.checkServers()
		},
	}
}

func (v *variant) checkServers() error {
	all := v.job.Agent.MCP
	for i, s := range all {
		err := mcp.Check(s)
		if err == nil && slices.ContainsFunc(all[:i], func(other mcp.Server) bool { return other.Name == s.Name }) {
			err = fmt.Errorf("name is %q, as an earlier server's is: give each its own", s.Name)
		}
		if err == nil && s.Host && v.acts() {
			err = hostprogram.Check(s.Run, s.Dir)
		}
		if err == nil && v.acts() && !v.models.keyless {
			_, _, err = headers.Expand(s.Headers)
			for _, name := range s.PassEnv {
				if _, set := os.LookupEnv(name); !set {
					err = fmt.Errorf("pass_env names %s, which is not set: export it", name)
				}
			}
		}
		if err != nil {
			return fmt.Errorf("agent.mcp.%d.%w", i, err)
		}
	}
	return nil
}

// openServers starts them side by side. They are gone once the kit is closed, so a grader finds the sandbox idle.
func (w *workspace) openServers(ctx context.Context, k *kit, servers []mcp.Server) error {
	if w.dry {
		w.log("the real request also has the tools of the MCP servers, which a dry run does not start")
		return nil
	}
	watch := &codeWatch{}
	k.hooks = append(k.hooks, watch)
	opened, errs := make([]kit, len(servers)), make([]error, len(servers))
	var opening sync.WaitGroup
	for i, server := range servers {
		opened[i].record = k.record
		opening.Go(func() {
			defer catchPanic(&errs[i])
			errs[i] = w.openServer(ctx, &opened[i], server, watch)
		})
	}
	opening.Wait()
	for _, own := range opened {
		k.searchable, k.done = append(k.searchable, own.tools...), append(k.done, own.done...)
	}
	return cmp.Or(errs...)
}

func (w *workspace) openServer(ctx context.Context, k *kit, server mcp.Server, watch *codeWatch) (err error) {
	place := mcp.Place{MaxOutput: int(w.job.Agent.MaxToolOutput)}
	switch {
	case server.Host:
		if place.Sandbox, err = w.hostPlace(ctx, k, server); err == nil {
			server.Dir, err = filepath.Abs(server.Dir)
		}
	case server.URL == "":
		place.Sandbox, err = w.get(ctx)
		place.Exposed = watch.ran.Load
	}
	if err != nil {
		return err
	}
	session, err := mcp.Open(ctx, server, place)
	if err != nil {
		return &fault{sourceMCP, errors.New(w.mask(err.Error()))} // the agent has not acted, so it has wrecked nothing
	}
	k.done = append(k.done, session.Close)
	for _, tool := range session.Tools() {
		if tool = (serverTool{tool}); mcp.Outside(server) {
			remembered := w.remembered(tool, k.record.ID)
			remembered.repeat, tool = server.Stateful, remembered
		}
		k.add(tool)
	}
	return nil
}

// hostPlace returns a local sandbox, which passes on no variable but PATH, and ends its processes even if volley is killed.
func (w *workspace) hostPlace(ctx context.Context, k *kit, server mcp.Server) (*env.Sandbox, error) {
	spec := env.Spec{Name: w.owner + "/" + k.record.ID + "/mcp/" + server.Name}
	for _, name := range server.PassEnv {
		spec.Env = append(spec.Env, name+"="+os.Getenv(name))
	}
	sandbox, err := env.Start(ctx, local.Backend{}, spec)
	if err == nil {
		k.done = append(k.done, func() { _ = sandbox.Close() }) // at worst, a temporary folder is left
	}
	return sandbox, blame(sourceMCP, err)
}

// serverTool gives a server's failure its source.
type serverTool struct{ agent.Tool }

func (t serverTool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	result, err := t.Tool.Call(ctx, arguments)
	if errors.Is(err, mcp.ErrServer) {
		err = blame(sourceMCP, err)
	}
	return result, err
}

// codeWatch is a hook that notes whether the agent has run code of its own, with which it could kill a server.
type codeWatch struct{ ran atomic.Bool }

func (c *codeWatch) Before(_ context.Context, call trajectory.FunctionCall) (string, error) {
	if call.Name == "terminal" || call.Name == "execute_code" {
		c.ran.Store(true)
	}
	return "", nil
}

func (*codeWatch) After(_ context.Context, _ trajectory.FunctionCall, result string) (string, error) {
	return result, nil
}

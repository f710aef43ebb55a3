package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/agent/web"
)

func prepareWeb(_ context.Context, v *variant) (equipper, error) {
	client, err := v.webClient()
	return func(_ context.Context, w *workspace, k *kit) error {
		k.add(w.remembered(w.consulted(client.Search()), k.record.ID), w.remembered(client.Extract(int(v.job.Agent.MaxToolOutput)), k.record.ID))
		return nil
	}, err
}

func prepareWebSearch(_ context.Context, v *variant) (equipper, error) {
	client, err := v.webClient()
	return func(_ context.Context, w *workspace, k *kit) error {
		if !slices.Contains(k.record.Toolsets, "web") {
			k.add(w.remembered(w.consulted(client.Search()), k.record.ID))
		}
		return nil
	}, err
}

// webClient gives variants with the same settings one client, so that they share its pace.
func (v *variant) webClient() (*web.Client, error) {
	key := fmt.Sprintf("%#v", v.job.Agent.Web)
	if v.webClients[key] == nil {
		client, err := web.New(v.job.Agent.Web, v.dry || v.away)
		if err != nil {
			return nil, fmt.Errorf("agent.web.%w", err)
		}
		v.webClients[key], v.cleanup = client, append(v.cleanup, client.Close)
	}
	return v.webClients[key], nil
}

// consulted returns a tool whose failure is not the sandbox's. One that every other call would meet halts the variant.
func (v *variant) consulted(tool agent.Tool) agent.Tool { return consultedTool{tool, v} }

type consultedTool struct {
	agent.Tool
	v *variant
}

func (t consultedTool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	result, err := t.Tool.Call(ctx, arguments)
	if errors.Is(err, web.ErrRefused) && !t.v.serving {
		t.v.halt(err)
	}
	return result, blame(sourceTool, err)
}

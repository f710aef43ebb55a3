package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
)

// startHarbor makes a sandbox what Harbor would start: with its log folders, its entry point running, and healthy.
func startHarbor(ctx context.Context, sandbox *env.Sandbox, h *datasets.Harbor) error {
	if err := sandbox.MakeFolders(ctx, "/logs/agent", "/logs/verifier", harborArtifacts); err != nil {
		return err
	}
	entrypoint := sandbox.Layout().Entrypoint
	if len(entrypoint) == 0 && h.Health == nil {
		return nil
	}
	own, err := sandbox.As(ctx, "")
	if err == nil && len(entrypoint) > 0 {
		_, err = own.Run(ctx, env.Command{Script: shquote.Words(entrypoint) + " sh -c 'sleep infinity' >/dev/null 2>&1 &", Timeout: time.Minute})
	}
	if err != nil || h.Health == nil {
		return err
	}
	for start, failures := time.Now(), 0; ; {
		ran, err := own.Run(ctx, env.Command{Script: h.Health.Script, Timeout: h.Health.Timeout})
		if err != nil || ran.ExitCode == 0 {
			return err
		}
		if time.Since(start) >= h.Health.StartPeriod {
			failures++
		}
		if failures >= h.Health.Retries {
			return fmt.Errorf("the task's health check failed %s, the last with exit %d: %s", text.Count(failures, "time"), ran.ExitCode, text.Line(ran.Output, 1000))
		}
		select {
		case <-time.After(h.Health.Interval):
		case <-ctx.Done():
		}
	}
}

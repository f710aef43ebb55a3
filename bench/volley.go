package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/volley/volley/internal/fakeapi"
)

// runVolley runs the binary as a user would, on n tasks that each pass if the model
// ends by saying "done". It returns the peak of its memory, in the system's unit.
func runVolley(ctx context.Context, binary string, server *fakeapi.Server, n int, env []string, flags ...string) (int64, error) {
	dir, err := os.MkdirTemp("", "volley-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	var rows strings.Builder
	for i := range n {
		fmt.Fprintf(&rows, `{"id":%d,"prompt":"task %[1]d","target":"done"}`+"\n", i)
	}
	dataset := filepath.Join(dir, "tasks.jsonl")
	if err := os.WriteFile(dataset, []byte(rows.String()), 0o600); err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, binary, append([]string{
		"run", "--dataset", dataset, "--out", filepath.Join(dir, "run"), "--model", "fake", "--base-url", server.URL, "--scorer", "exact",
	}, flags...)...)
	cmd.Env = append([]string{"HOME=" + dir}, env...)
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "pass@1 1.000") {
		return 0, fmt.Errorf("not every episode passed (%w):\n%s", err, output)
	}
	return cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss, nil
}

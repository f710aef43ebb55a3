package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/volley/volley/internal/fakeapi"
)

// runVolley runs the binary as a user would, on n tasks that each pass if the model
// ends by saying "done". It returns the peak of its resident memory, in KiB.
func runVolley(ctx context.Context, binary string, server *fakeapi.Server, n int, env []string, flags ...string) (int64, error) {
	dir, err := os.MkdirTemp("", "run-") // it goes with the others, outside the time that is taken
	if err != nil {
		return 0, err
	}
	dataset, peak := filepath.Join(os.TempDir(), fmt.Sprintf("tasks-%d.jsonl", n)), filepath.Join(dir, "peak")
	if _, err := os.Stat(dataset); err != nil {
		if err := writeTasks(dataset, n); err != nil {
			return 0, err
		}
	}
	// A child's own count would start from this process's peak.
	cmd := exec.CommandContext(ctx, "/usr/bin/time", append([]string{
		"-f", "%M", "-o", peak, binary,
		"run", "--dataset", dataset, "--out", filepath.Join(dir, "run"), "--model", "fake", "--base-url", server.URL, "--scorer", "exact",
	}, flags...)...)
	cmd.Env = append([]string{"HOME=" + dir}, env...)
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "pass@1 1.000") {
		return 0, fmt.Errorf("not every episode passed (%w):\n%s", err, output)
	}
	written, err := os.ReadFile(peak)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(written)), 10, 64)
}

// volleyWay is runVolley, for a race.
func volleyWay(name, binary string, server *fakeapi.Server, n int, env []string, flags ...string) way {
	return way{name, func(ctx context.Context) error {
		_, err := runVolley(ctx, binary, server, n, env, flags...)
		return err
	}}
}

// questions returns the flags for single-turn episodes with no sandbox.
func questions(atOnce int) []string {
	return []string{"--set", "agent.toolsets=[]", "--concurrency", fmt.Sprint(atOnce)}
}

func writeTasks(path string, n int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	rows := bufio.NewWriter(file)
	for i := range n {
		fmt.Fprintf(rows, `{"id":%d,"prompt":"task %[1]d","target":"done"}`+"\n", i)
	}
	return cmp.Or(rows.Flush(), file.Close())
}

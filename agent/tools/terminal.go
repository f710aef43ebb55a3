package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/volley/volley/env"
)

type terminalArguments struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
	Workdir string `json:"workdir"`
}

type terminalResult struct {
	Output   string `json:"output"`
	ExitCode int    `json:"exit_code"`
	Error    string `json:"error,omitempty"`
}

func terminal() *builtin {
	return define("terminal",
		"Run a shell command, and get its output and exit code. The current folder and exported variables carry over "+
			"to the next call. The command gets no input, so it cannot prompt. End it with & to leave it running.",
		`{"type": "object", "properties": {
			"command": {"type": "string"},
			"timeout": {"type": "integer", "description": "Seconds until the command is killed."},
			"workdir": {"type": "string", "description": "A folder for this command alone."}
		}, "required": ["command"]}`, runCommand)
}

func runCommand(ctx context.Context, p place, a terminalArguments) (terminalResult, error) {
	if strings.ContainsRune(a.Command+a.Workdir, 0) {
		return terminalResult{}, mistake(`a command cannot hold a NUL character: make one with printf '\000'`)
	}
	timeout := cmp.Or(time.Duration(a.Timeout)*time.Second, p.timeout)
	got, err := p.Run(ctx, env.Command{Script: a.Command, Session: true, Dir: a.Workdir, Timeout: timeout, MaxOutput: p.maxOutput})
	result := terminalResult{Output: got.Output, ExitCode: got.ExitCode}
	if got.TimedOut {
		result.Error = fmt.Sprintf("killed after %v: give a longer timeout, or end the command with &", timeout)
	}
	return result, err
}

// Package relay runs a command-line agent inside a sandbox, and stands in for the
// model server that it calls. The agent sees OpenAI's chat API on loopback. Each call
// leaves over a sandbox stream, goes to a [model.Model], and is added to the record.
package relay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	// With a network of its own, every sandbox has the same port and key, so a model that sees them sees nothing volatile.
	privatePort = 18723
	privateKey  = "volley-relay"
	// maxVariable leaves room under Linux's 128 KiB. Beyond that, one variable keeps every program from starting.
	maxVariable = 100 << 10
	maxAnswer   = 4 << 20
)

// ErrSetup means that the agent or its listener could not start, which says nothing of the model.
var ErrSetup = errors.New("the agent could not start")

// Agent is a command with a model and limits. A limit that is zero does not apply.
type Agent struct {
	Script string // for a shell
	Prompt string

	Model     model.Model
	ModelName string
	// Fixed has the settings that Model already has. The command chooses only the others.
	Fixed model.Sampling
	// SharedNetwork says that others can reach the sandbox's loopback, so that calls must carry a secret.
	SharedNetwork bool
	Warn          func(string) // if set, hears of what the command asks for and does not get

	MaxTurns int
	// Timeout limits the command's own time and its replies'. Waits and failed calls do not count.
	Timeout    time.Duration
	TokenLimit int64   // in and out, over all calls
	CostLimit  float64 // US dollars
}

// Run runs the command, and puts its conversations in the place of record.Messages. Meeting a limit
// is an outcome, in record.StopReason. An error means that something other than the agent failed,
// whatever the command made of that. No process of the relay's is left in the sandbox.
func (a *Agent) Run(ctx context.Context, sandbox *env.Sandbox, record *trajectory.Record) error {
	files := sandbox.Layout().Scratch + "/agent."
	if err := sandbox.WriteFile(ctx, files+"prompt", []byte(text.Valid(a.Prompt))); err != nil {
		return fmt.Errorf("%w: %w", ErrSetup, err)
	}
	port, key := privatePort, privateKey
	if a.SharedNetwork {
		port, key = 0, privateKey+"-"+rand.Text()
	}
	l, err := listen(ctx, sandbox, port)
	if err != nil {
		return err
	}
	s := newSession(ctx, a, record)
	hangUp := l.serve(ctx, newServer(s, key).serve, s.lost)
	ran, err := sandbox.Run(ctx, env.Command{Script: a.script(files, l.port, key), Stop: s.halted})
	s.close()
	hangUp()
	s.history.finish()

	record.Command = &trajectory.Command{ExitCode: ran.ExitCode, Log: ran.Output, Rejected: s.rejected}
	if errors.Is(err, env.ErrWrecked) {
		s.stop, err = trajectory.StopSandbox, nil
	}
	if err = cmp.Or(s.failure, err); err == nil {
		record.StopReason, err = s.ending(ran)
	}
	if err != nil {
		return err
	}
	if record.Output = strings.TrimSpace(ran.Output); len(record.Steps)+len(s.rejected) > 0 {
		record.Output = s.last.Message.Content
	}
	if record.StopReason == trajectory.StopSandbox {
		return nil
	}
	return s.readAnswer(ctx, sandbox, files+"output")
}

// script is the command after its variables. The prompt is read from its file, so it is never parsed.
func (a *Agent) script(files string, port int, key string) string {
	url := fmt.Sprintf("http://127.0.0.1:%d/v1", port)
	script := "export " + shquote.Words([]string{
		"OPENAI_BASE_URL=" + url, "OPENAI_API_BASE=" + url, "OPENAI_API_KEY=" + key, "OPENAI_MODEL=" + a.ModelName,
		"VOLLEY_PROMPT_FILE=" + files + "prompt", "VOLLEY_OUTPUT_FILE=" + files + "output",
	}) + `; export no_proxy="127.0.0.1,${no_proxy-${NO_PROXY-}}"; ` +
		`VOLLEY_PROMPT=$(cat "$VOLLEY_PROMPT_FILE"; echo .); VOLLEY_PROMPT=${VOLLEY_PROMPT%.}; `
	if len(text.Valid(a.Prompt)) <= maxVariable {
		script += "export VOLLEY_PROMPT; "
	}
	return script + a.Script
}

// ending says why the command stopped.
func (s *session) ending(ran env.Result) (trajectory.StopReason, error) {
	switch unasked := len(s.record.Steps)+len(s.rejected) == 0; {
	case s.stop != "":
		return s.stop, nil
	case unasked && ran.ExitCode != 0:
		return "", fmt.Errorf("%w: it ended with exit %d before the model was asked: %s", ErrSetup, ran.ExitCode, text.Tail(strings.TrimSpace(ran.Output), 1000))
	case unasked:
		s.warn("the agent ended well without a call of the model: it must use the chat API at OPENAI_BASE_URL")
	case s.lastRejection == model.ContextOverflow:
		return trajectory.StopContext, nil
	case s.lastRejection == model.ContentPolicy, s.last.Finish == model.FinishFiltered:
		return trajectory.StopFiltered, nil
	case s.last.Finish == model.FinishLength:
		return trajectory.StopMaxTokens, nil
	case s.last.Finish == model.FinishRefusal:
		return trajectory.StopRefusal, nil
	case ran.ExitCode != 0:
		return trajectory.StopExit, nil
	}
	return trajectory.StopAnswer, nil
}

// readAnswer takes the command's own answer, if it left one that can be read.
func (s *session) readAnswer(ctx context.Context, sandbox *env.Sandbox, name string) error {
	answer, err := sandbox.ReadFile(ctx, name, maxAnswer)
	if errors.Is(err, env.ErrTooLarge) {
		s.warn(fmt.Sprintf("the agent's VOLLEY_OUTPUT_FILE has over %d MiB, so it is not taken as the answer", maxAnswer>>20))
	}
	if _, unreadable := err.(*fs.PathError); unreadable { //nolint:errorlint // wrapped, it is about the host's files or pipes
		return nil
	} else if errors.Is(err, env.ErrWrecked) {
		s.record.StopReason = trajectory.StopSandbox
		return nil
	}
	s.record.Output = strings.TrimSpace(text.Valid(string(answer)))
	return err
}

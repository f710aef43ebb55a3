package process

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
)

// process is a command in the background.
type process struct {
	*env.Process
	id, command string
	number      int
	log         outputLog
	sending     chan struct{} // holds a token while input is on its way
	killed      atomic.Bool
	ended       chan struct{} // closed once it has exited, and its output is in the log
	code        int
}

func follow(spawned *env.Process, id string, number int, command string) *process {
	p := &process{Process: spawned, id: id, number: number, command: command, sending: make(chan struct{}, 1), ended: make(chan struct{})}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&p.log, spawned) // the exit code says how it ended
	}()
	go func() {
		defer close(p.ended)
		result, _ := spawned.Wait(context.Background()) // it returns when the sandbox closes, at the latest
		select {
		case <-drained:
		case <-time.After(2 * time.Second): // a child of it has the output open
		}
		p.code = result.ExitCode
		_, _ = p.log.Write([]byte(result.Output)) // what the shell said before the command began, as of a missing folder
	}()
	return p
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) status() processResult {
	switch {
	case !p.hasEnded():
		return processResult{ID: p.id, Status: "running"}
	case p.killed.Load():
		return processResult{ID: p.id, Status: "killed"}
	}
	return processResult{ID: p.id, Status: "exited", ExitCode: &p.code}
}

// kill also ends the children of one that has exited.
func (p *process) kill() {
	if !p.hasEnded() {
		p.killed.Store(true)
	}
	_ = p.Close() // it never fails
	<-p.ended
}

// send gives up waiting for a process that does not read. The data is still on its way then.
func (p *process) send(ctx context.Context, data string, last bool) error {
	if len(data) > maxInput {
		return tools.Mistakef("data may be up to %d MiB: put it in a file", maxInput>>20)
	}
	notReading := tools.Mistakef("the process is not reading its input: what was sent is waiting for it, and no more is taken until then")
	select {
	case p.sending <- struct{}{}:
	default:
		return notReading
	}
	sent := make(chan error, 1)
	go func() {
		_, err := io.WriteString(p, data)
		if err == nil && last {
			err = p.CloseWrite()
		}
		<-p.sending
		sent <- err
	}()
	select {
	case err := <-sent:
		if err != nil {
			return tools.Mistakef("the process has ended, or its input is closed")
		}
		return nil
	case <-time.After(10 * time.Second):
		return notReading
	case <-ctx.Done():
		return ctx.Err()
	}
}

package env

import (
	"context"
	"errors"
	"io"
)

// ErrWrecked means that the commands in a sandbox left it unusable, for example
// by using up its processes. Any other failure of a sandbox is the engine's.
var ErrWrecked = errors.New("the sandbox was wrecked from inside")

// Spec describes the sandbox to start. A backend ignores what it cannot provide.
type Spec struct {
	// Name is the same each time an episode is run, and differs between episodes.
	Name    string
	Image   string
	Workdir string   // empty for the image's own, or else DefaultWorkdir
	Env     []string // NAME=value
	Network bool
	Runtime string // a container runtime, such as gVisor's runsc

	// Limits; zero means none.
	Memory    int64 // bytes
	CPUs      float64
	Processes int64
}

// What an isolated sandbox looks like from inside. These never vary, so a
// resumed episode sees what it saw before.
const (
	DefaultWorkdir = "/workspace"
	Hostname       = "sandbox"
	Scratch        = "/.volley"
	ScratchBytes   = 64 << 20
)

// A Backend starts sandboxes. It is safe for concurrent use.
type Backend interface {
	Start(ctx context.Context, spec Spec) (Instance, error)
}

// An Instance is one running sandbox. It must also end if this process is killed.
type Instance interface {
	Layout() Layout
	// Shell opens a stream to a POSIX sh that reads its commands from that
	// stream. Closing the stream ends the shell and whatever it started.
	Shell(ctx context.Context) (io.ReadWriteCloser, error)
	// Remove returns once the sandbox is gone.
	Remove(ctx context.Context) error
}

// Layout tells where things are inside an Instance.
type Layout struct {
	Workdir string
	Scratch string // an empty, writable folder for commands and their output
	ImageID string // empty when no image is used
	// Isolated promises a PID namespace of the sandbox's own. Shell is then
	// called once, and must reach its PID 1. Otherwise it is called for each command.
	Isolated bool
}

// A Witness is an Instance that can tell why it ended.
type Witness interface {
	// Wrecked reports whether something inside is known to have ended the sandbox.
	Wrecked(ctx context.Context) bool
}

// Package local runs commands in a temporary folder on this machine, with no
// isolation. It signals only process groups that it started.
package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/volley/volley/env"
)

// janitor cleans up when its input ends, so it does even if this process is killed.
// Each line of input lists the process groups that are alive.
const janitor = `while read -r line; do groups=$line; done
for group in $groups; do kill -9 "-$group"; done
rm -rf "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"; }`

// Backend starts local sandboxes. The zero value is ready to use.
type Backend struct{}

// Start implements [env.Backend]. Of the spec, it uses only Name and Env.
func (Backend) Start(_ context.Context, spec env.Spec) (env.Instance, error) {
	root, err := makeRoot(spec.Name)
	if err != nil {
		return nil, fmt.Errorf("making a local sandbox: %w", err)
	}
	s := &sandbox{root: root, shells: map[*shell]bool{}, janitor: exec.Command("/bin/sh", "-c", janitor, "sh", root)}
	s.env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + root + "/home", "TMPDIR=" + root + "/tmp"}, spec.Env...)
	s.janitor.Env, s.janitor.SysProcAttr = s.env[:1], &syscall.SysProcAttr{Setsid: true}
	if s.groups, err = s.janitor.StdinPipe(); err == nil {
		err = s.janitor.Start()
	}
	for _, name := range []string{"workspace", "home", "tmp", "scratch"} {
		err = errors.Join(err, os.Mkdir(filepath.Join(root, name), 0o700))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making a local sandbox: %w", err), os.RemoveAll(root))
	}
	return s, nil
}

// makeRoot prefers the same path for the same name, so that a resumed episode sees
// the paths that it saw before. It never takes over a folder that exists.
func makeRoot(name string) (string, error) {
	temp, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(name))
	root := filepath.Join(temp, fmt.Sprintf("volley-%x", sum[:6]))
	if err := os.Mkdir(root, 0o700); !errors.Is(err, fs.ErrExist) {
		return root, err
	}
	return os.MkdirTemp(temp, "volley-")
}

type sandbox struct {
	root    string
	env     []string
	janitor *exec.Cmd

	mu     sync.Mutex
	groups io.WriteCloser  // to the janitor; nil once removed
	shells map[*shell]bool // those whose process group may have members
}

func (s *sandbox) Layout() env.Layout {
	return env.Layout{Workdir: s.root + "/workspace", Scratch: s.root + "/scratch"}
}

func (s *sandbox) Shell(context.Context) (io.ReadWriteCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.groups == nil {
		return nil, errors.New("the sandbox has been removed")
	}
	output, sink, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	cmd := exec.Command("/bin/sh")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.root, s.env, sink, sink
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	sh := &shell{Writer: input, output: output, sandbox: s, group: cmd.Process.Pid}
	s.shells[sh] = true
	s.tellJanitor()
	go func() {
		_ = cmd.Wait() // the stream carries the result
		// An empty group's number can be given to a stranger, so forget it promptly.
		for !sh.forgetIfEmpty() {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	return sh, nil
}

func (s *sandbox) tellJanitor() {
	var line []byte
	for sh := range s.shells {
		line = fmt.Appendf(line, "%d ", sh.group)
	}
	if s.groups != nil {
		_, _ = s.groups.Write(append(line, '\n')) // Remove does the janitor's work if it has died
	}
}

func (s *sandbox) Remove(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.groups == nil {
		return nil
	}
	for sh := range s.shells {
		sh.closeLocked()
	}
	_ = s.groups.Close()
	s.groups = nil
	if s.janitor.Wait() != nil {
		return os.RemoveAll(s.root)
	}
	return nil
}

// shell is a stream to a shell that leads a process group of its own.
type shell struct {
	io.Writer
	output  *os.File
	sandbox *sandbox
	group   int
}

func (sh *shell) Read(p []byte) (int, error) {
	n, err := sh.output.Read(p)
	if err != nil {
		_ = sh.output.Close()
	}
	return n, err
}

func (sh *shell) Close() error {
	sh.sandbox.mu.Lock()
	defer sh.sandbox.mu.Unlock()
	sh.closeLocked()
	return nil
}

func (sh *shell) closeLocked() {
	if sh.sandbox.shells[sh] {
		_ = syscall.Kill(-sh.group, syscall.SIGKILL) // it may just have emptied
		delete(sh.sandbox.shells, sh)
		sh.sandbox.tellJanitor()
	}
	// What is in the pipe can still be read, but a child that left the group cannot hold it open.
	_ = sh.output.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
}

func (sh *shell) forgetIfEmpty() bool {
	s := sh.sandbox
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shells[sh] && syscall.Kill(-sh.group, 0) != nil {
		delete(s.shells, sh)
		s.tellJanitor()
	}
	return !s.shells[sh]
}

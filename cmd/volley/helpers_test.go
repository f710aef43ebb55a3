package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/volley/volley/env"
	"github.com/volley/volley/env/namespace"
	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/trajectory"
)

// These tests run volley as a process: this very binary, with asMain set.
const asMain = "VOLLEY_TEST_AS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asMain) != "" {
		main()
	}
	namespace.Main()
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // for its children, which under the race detector would each idle for a second
	testenv.Main(m)
}

// user works in an empty folder.
type user struct {
	t     *testing.T
	dir   string
	env   []string
	stdin string
}

func newUser(t *testing.T) *user { return &user{t: t, dir: t.TempDir()} }

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, content string) {
	u.t.Helper()
	testenv.WriteFiles(u.t, u.dir, map[string]string{name: content})
}

func (u *user) read(name string) string {
	u.t.Helper()
	data, err := os.ReadFile(u.path(name))
	testenv.Must(u.t, err)
	return string(data)
}

// process is a volley that has been started.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func (u *user) start(args ...string) *process {
	u.t.Helper()
	self, err := os.Executable()
	testenv.Must(u.t, err)
	p := &process{Cmd: exec.CommandContext(u.t.Context(), self, args...)}
	p.Args[0], p.Dir, p.Stdout, p.Stderr = "volley", u.dir, &p.stdout, &p.stderr
	if u.stdin != "" {
		p.Stdin = strings.NewReader(u.stdin)
	}
	p.Env = append(append(os.Environ(), asMain+"=1"), u.env...)
	testenv.Must(u.t, p.Start())
	return p
}

// shell runs a script under bash with volley on its PATH, and returns all that it printed.
// Whatever it leaves in the background is ended.
func (u *user) shell(script string) string {
	u.t.Helper()
	self, err := os.Executable()
	testenv.Must(u.t, err)
	bin := u.t.TempDir()
	testenv.Must(u.t, os.Symlink(self, filepath.Join(bin, "volley")))
	log, err := os.Create(filepath.Join(bin, "log")) // not a pipe, which a child would hold open
	testenv.Must(u.t, err)
	defer log.Close()
	cmd := exec.CommandContext(u.t.Context(), testenv.Program(u.t, "bash"), "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = u.dir, log, log, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(append(os.Environ(), asMain+"=1", "PATH="+bin+":"+os.Getenv("PATH")), u.env...)
	testenv.Must(u.t, cmd.Start())
	failure := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the group may be empty
	said, err := os.ReadFile(log.Name())
	if testenv.Must(u.t, err); failure != nil {
		u.t.Fatalf("the script ended with %v:\n%s", failure, said)
	}
	return string(said)
}

func (p *process) wantExit(t *testing.T, code int) *process {
	t.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != code {
		t.Fatalf("%s: %v, want exit %d\n%s%s", p.Args, p.ProcessState, code, &p.stdout, &p.stderr)
	}
	return p
}

func (u *user) ok(args ...string) *process {
	u.t.Helper()
	return u.start(args...).wantExit(u.t, 0)
}

func (u *user) summary(run string) (s runner.Summary) {
	u.t.Helper()
	testenv.Must(u.t, json.Unmarshal(u.ok("report", run, "--format", "json").stdout.Bytes(), &s))
	return s
}

func (u *user) records(run string) (records []*trajectory.Record) {
	u.t.Helper()
	folder, err := trajectory.Open(u.path(run))
	if err != nil {
		return nil
	}
	for record, err := range folder.Records() {
		testenv.Must(u.t, err)
		records = append(records, record)
	}
	return records
}

// sandbox returns the flags for a kind of sandbox, and skips the test if it cannot be had.
func (u *user) sandbox(kind string) []string {
	u.t.Helper()
	switch kind {
	case "docker":
		u.env = append(u.env, "DOCKER_HOST="+testenv.Docker(u.t))
		return []string{"--sandbox", kind, "--image", testenv.Debian}
	case "namespace":
		probe, err := env.Start(u.t.Context(), namespace.Backend{}, env.Spec{})
		if err != nil {
			testenv.Skip(u.t, "user namespaces")
		}
		testenv.Must(u.t, probe.Close())
	}
	return []string{"--sandbox", kind}
}

func fakeModel(t *testing.T, answer func(context.Context, fakeapi.Request) fakeapi.Reply) *fakeapi.Server {
	t.Helper()
	server := fakeapi.Start(answer)
	t.Cleanup(server.Close)
	return server
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, program), args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	testenv.Must(t, err)
	return string(out)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

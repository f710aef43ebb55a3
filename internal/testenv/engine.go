package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// Engine is a Docker engine of one test's own, which it may stop. It has its own network, mounts, processes, socket and data.
type Engine struct {
	Host    string
	t       testing.TB
	dir     string
	process *exec.Cmd
	orders  io.WriteCloser
}

// StartEngine returns one that has the image [Busybox], and ends with the test.
func StartEngine(t testing.TB) *Engine {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "root, to start a Docker engine")
	}
	image, err := exec.Command(Program(t, "docker"), "-H", Docker(t), "save", Busybox).Output()
	Must(t, err)
	dir, err := os.MkdirTemp("", "engine") //nolint:usetesting // a test's own folder has too long a path for a socket
	Must(t, err)
	e := &Engine{Host: "unix://" + dir + "/docker.sock", t: t, dir: dir}
	t.Cleanup(func() {
		e.Stop(syscall.SIGTERM)
		Must(t, os.RemoveAll(dir))
	})
	e.Start()
	load := exec.Command("docker", "-H", e.Host, "load")
	load.Stdin = bytes.NewReader(image)
	Must(t, load.Run())
	return e
}

// Start starts the engine again after Stop, and returns once it answers.
func (e *Engine) Start() {
	e.t.Helper()
	Must(e.t, errors.Join(os.RemoveAll(e.dir+"/pid"), os.RemoveAll(e.dir+"/exec"))) // as a machine forgets when it starts
	// The shell is PID 1, so that nothing outlives it; and it ends with its input, if this process dies.
	e.process = exec.Command(Program(e.t, "unshare"), "--net", "--pid", "--fork", "--mount-proc", "bash", "-c", `"$@" & read -r signal; kill -"${signal:-9}" $!; wait`, "bash",
		Program(e.t, "dockerd"), "-H", e.Host, "--bridge", "none", "--iptables=false", "--data-root", e.dir+"/data", "--exec-root", e.dir+"/exec", "--pidfile", e.dir+"/pid")
	var err error
	e.orders, err = e.process.StdinPipe()
	Must(e.t, errors.Join(err, e.process.Start()))
	Eventually(e.t, "the engine answers", func() bool { return exec.Command("docker", "-H", e.Host, "ps").Run() == nil })
}

// Stop returns once the signal has ended the engine, and its containers with it.
func (e *Engine) Stop(signal syscall.Signal) {
	if e.orders != nil {
		fmt.Fprintln(e.orders, int(signal))
		_ = e.process.Wait()
	}
}

// Left returns its containers, in any state, and any image but the one that it started with.
func (e *Engine) Left() []string {
	e.t.Helper()
	containers, err := exec.Command("docker", "-H", e.Host, "ps", "--all", "--format", "{{.ID}}:{{.State}}").Output()
	Must(e.t, err)
	images, err := exec.Command("docker", "-H", e.Host, "images", "--quiet", "--filter", "dangling=true").Output()
	Must(e.t, err)
	return strings.Fields(string(containers) + string(images))
}

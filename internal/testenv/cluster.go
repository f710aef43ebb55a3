package testenv

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// FreePort returns a port on loopback that has just been given up.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// Temporal is the real server, with its database on disk.
type Temporal struct {
	Address string
	t       testing.TB
	dir     string
	flags   []string
	process *exec.Cmd
	log     bytes.Buffer
}

// StartTemporal returns a server that answers, and ends with the test.
func StartTemporal(t testing.TB, flags ...string) *Temporal {
	t.Helper()
	s := &Temporal{Address: "127.0.0.1:" + FreePort(t), t: t, dir: t.TempDir(), flags: flags}
	s.Start()
	t.Cleanup(func() {
		if s.Kill(); t.Failed() {
			t.Logf("the end of Temporal's log:\n%s", s.log.Bytes()[max(s.log.Len()-4000, 0):])
		}
	})
	return s
}

// Start starts the server again after Kill.
func (s *Temporal) Start() {
	s.t.Helper()
	_, port, _ := net.SplitHostPort(s.Address)
	s.process = s.Command("server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--db-filename", filepath.Join(s.dir, "db"), "--sqlite-pragma", "journal_mode=wal", "--sqlite-pragma", "synchronous=normal")
	s.process.Args, s.process.Stderr = append(s.process.Args, s.flags...), &s.log
	Must(s.t, s.process.Start())
	Eventually(s.t, "Temporal answers", func() bool {
		conn, err := net.Dial("tcp", s.Address)
		return err == nil && conn.Close() == nil && s.Command("workflow", "count").Run() == nil
	})
}

// Kill ends the server as a crash would.
func (s *Temporal) Kill() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
}

// Command returns a call of Temporal's own program, aimed at this server.
func (s *Temporal) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(Program(s.t, "temporal"), args...)
	cmd.Env = []string{"HOME=" + s.dir, "TEMPORAL_ADDRESS=" + s.Address}
	return cmd
}

// S3 starts SeaweedFS with one bucket. It returns the URL of a store in that, and the variables with its keys.
func S3(t testing.TB) (store string, env []string) {
	t.Helper()
	dir, port := t.TempDir(), FreePort(t)
	env = []string{"AWS_ACCESS_KEY_ID=volley", "AWS_SECRET_ACCESS_KEY=only-for-tests", "AWS_REGION=us-east-1"}
	args := []string{
		"server", "-dir", dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-master.telemetry=false", "-master.peers", "none", "-master.volumeSizeLimitMB", "64", "-volume.max", "30", "-volume.minFreeSpace", "0",
		"-s3", "-s3.port", port, "-s3.port.iceberg", "0", "-s3.localSocket", filepath.Join(dir, "s3"), "-filer.localSocket", filepath.Join(dir, "filer"),
	}
	filer := FreePort(t)
	args = append(args, "-filer.port", filer)
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+name, FreePort(t))
	}
	server := exec.CommandContext(t.Context(), Program(t, "weed"), args...)
	server.Dir, server.Env = dir, append([]string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}, env...)
	Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	Eventually(t, "SeaweedFS has a bucket", func() bool {
		response, err := http.Get("http://127.0.0.1:" + port + "/healthz")
		if err != nil || response.Body.Close() != nil {
			return false
		}
		response, err = http.Post("http://127.0.0.1:"+filer+"/buckets/volley/", "", nil) // a bucket is a folder there
		return err == nil && response.Body.Close() == nil && response.StatusCode/100 == 2
	})
	return "s3://volley/evals?endpoint=http://127.0.0.1:" + port + "&use_path_style=true", env
}

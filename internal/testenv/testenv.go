// Package testenv finds what tests need beyond Go, and skips them without it.
package testenv

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// The images that .ci/services builds.
const (
	Debian  = "volley-test:debian"
	Busybox = "volley-test:busybox"
	BashSh  = "volley-test:bash-sh"
	Socat   = "volley-test:socat"
	NonRoot = "volley-test:nonroot"
	MCP     = "volley-test:mcp"
	NoShell = "volley-test:no-shell"
)

// Skip skips a test for want of something. With VOLLEY_TEST_ALL set it fails instead.
func Skip(t testing.TB, want string) {
	t.Helper()
	if os.Getenv("VOLLEY_TEST_ALL") != "" {
		t.Fatalf("VOLLEY_TEST_ALL is set, and this test needs %s", want)
	}
	t.Skip("needs", want)
}

// Docker returns the address of the engine that tests may use. It is never the user's own.
func Docker(t testing.TB) string {
	t.Helper()
	host := os.Getenv("VOLLEY_TEST_DOCKER")
	if host == "" {
		Skip(t, "a Docker engine in VOLLEY_TEST_DOCKER")
	}
	return host
}

// Qwen3 returns a folder with that model's tokenizer.json and tokenizer_config.json.
func Qwen3(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("VOLLEY_TEST_QWEN3")
	if dir == "" {
		Skip(t, "Qwen3's tokenizer files in VOLLEY_TEST_QWEN3")
	}
	return dir
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, name)
	}
	return path
}

// Data returns the path of a public data file. These are optional even in CI.
func Data(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("VOLLEY_TEST_DATA")
	if dir == "" {
		t.Skip("needs public data in VOLLEY_TEST_DATA")
	}
	return filepath.Join(dir, name)
}

// Eventually waits for done to hold. Its limit guards against a hang; it measures nothing.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Must stops the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Main is a package's TestMain. It keeps the tests away from the user's own engine,
// endpoint and keys, and fails if they leave a goroutine running.
func Main(m *testing.M, known ...goleak.Option) {
	isolate()
	goleak.VerifyTestMain(m, known...)
}

func isolate() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasSuffix(name, "_API_KEY") || strings.HasPrefix(name, "OPENAI_") || strings.HasPrefix(name, "DOCKER_") || strings.HasPrefix(name, "AWS_") || name == "SEARXNG_URL" {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("AWS_CONFIG_FILE", "/nonexistent")
	_ = os.Setenv("DOCKER_CONFIG", "/nonexistent")
}

// DeadURL returns the address of a server on loopback that has just stopped.
func DeadURL() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL + "/v1"
}

// WriteFiles writes files by their paths below dir, and the folders above them.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

package testenv

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"testing"
)

// LlamaServer starts the real llama-server on the tiny model, which it calls "tiny",
// with a window of that many tokens. A token is a byte. It returns the base URL.
func LlamaServer(t testing.TB, window int) string {
	t.Helper()
	model, base := Data(t, "tiny-model/tiny.gguf"), DeadURL()
	address, _ := url.Parse(base)
	server := exec.CommandContext(t.Context(), Program(t, "llama-server"), "-m", model, "--alias", "tiny", "--host", "127.0.0.1", "--port", address.Port(),
		"--offline", "--no-ui", "-c", fmt.Sprint(window), "-np", "1", "-t", "1", "--cache-ram", "0")
	Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	Eventually(t, "llama-server is ready", func() bool {
		response, err := http.Get(base + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return base
}

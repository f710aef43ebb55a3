package namespace_test

import (
	"strings"
	"testing"

	"github.com/volley/volley/env"
	"github.com/volley/volley/env/envtest"
	"github.com/volley/volley/env/namespace"
	"github.com/volley/volley/internal/testenv"
)

func TestMain(m *testing.M) {
	namespace.Main()
	testenv.Main(m)
}

func start(t *testing.T, spec env.Spec) *env.Sandbox {
	t.Helper()
	s, err := env.Start(t.Context(), namespace.Backend{}, spec)
	if err != nil {
		testenv.Skip(t, "user namespaces: "+err.Error())
	}
	t.Cleanup(func() { testenv.Must(t, s.Close()) })
	return s
}

func TestConformance(t *testing.T) {
	start(t, env.Spec{})
	envtest.Run(t, namespace.Backend{}, env.Spec{Memory: 256 << 20})
}

func TestHostSecretsAreAbsent(t *testing.T) {
	got, err := start(t, env.Spec{}).Run(t.Context(), env.Command{
		Script: `cat /proc/self/uid_map; ls -d /home /etc/shadow /etc/ssh /var/run/docker.sock 2>/dev/null; ls -A /root /tmp /workspace | tr -d '\n'`,
	})
	testenv.Must(t, err)
	fields := strings.Fields(got.Output)
	if len(fields) != 4 || fields[1] == "0" || fields[3] != "/root:/tmp:/workspace:" {
		t.Errorf("want a user other than the host's root, and empty folders; got %q", got.Output)
	}
}

func TestMemoryLimitsFiles(t *testing.T) {
	got, err := start(t, env.Spec{Memory: 16 << 20}).Run(t.Context(), env.Command{Script: `head -c 20000000 /dev/zero >big`})
	testenv.Must(t, err)
	if !strings.Contains(got.Output, "No space left") {
		t.Errorf("%+v", got)
	}
}

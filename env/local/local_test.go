package local_test

import (
	"os"
	"testing"

	"github.com/volley/volley/env"
	"github.com/volley/volley/env/envtest"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/internal/testenv"
)

func TestConformance(t *testing.T) { envtest.Run(t, local.Backend{}, env.Spec{}) }

func TestFolderIsStableByNameAndNeverShared(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	start := func() *env.Sandbox {
		s, err := env.Start(t.Context(), local.Backend{}, env.Spec{Name: "episode"})
		testenv.Must(t, err)
		return s
	}
	first, twin := start(), start()
	if first.Dir() == twin.Dir() {
		t.Errorf("two living sandboxes share %s", first.Dir())
	}
	testenv.Must(t, first.Close())
	testenv.Must(t, twin.Close())
	again := start()
	if again.Dir() != first.Dir() {
		t.Errorf("%s became %s", first.Dir(), again.Dir())
	}
	testenv.Must(t, again.Close())
	if left, _ := os.ReadDir(os.TempDir()); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

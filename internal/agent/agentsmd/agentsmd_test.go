package agentsmd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/volley/volley/env"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/internal/testenv"
)

func TestOnlySoManyFilesAreShownAndNamed(t *testing.T) {
	sandbox, err := env.Start(t.Context(), local.Backend{}, env.Spec{Name: t.Name()})
	testenv.Must(t, err)
	defer sandbox.Close()
	files := map[string]string{strings.Repeat("a/", 7) + "AGENTS.md": "Deep.", strings.Repeat("a/", 8) + "AGENTS.md": "Too deep.", ".git/AGENTS.md": "Hidden."}
	for i := range 72 {
		files[fmt.Sprintf("%02d/AGENTS.md", i)] = "Rule."
	}
	testenv.WriteFiles(t, sandbox.Dir(), files)
	got, err := Prompt(t.Context(), sandbox, 1000)
	if testenv.Must(t, err); strings.Count(got, "Rule.") != 50 || !strings.HasSuffix(got, "68/AGENTS.md, 69/AGENTS.md, and 3 more") {
		t.Error(got)
	}
}

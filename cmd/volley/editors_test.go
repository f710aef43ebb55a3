package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley/volley/internal/schemas"
	"github.com/volley/volley/internal/strictyaml"
	"github.com/volley/volley/internal/testenv"
)

func TestTheSchemaTakesRealJobsAndRefusesMistakes(t *testing.T) {
	u := newUser(t)
	schema, err := schemas.Compile(u.ok("schema").stdout.String())
	testenv.Must(t, err)
	misfit := func(job string) string {
		written, err := strictyaml.JSON(strictyaml.Value(job))
		testenv.Must(t, err)
		return schemas.Misfit(schema, string(written))
	}
	u.ok("init", "quickstart")
	u.ok("run", "quickstart.yaml", "--set", "sweep.agent.max_turns=[2, 3]", "--limit", "1")
	files, _ := filepath.Glob("../../configs/*.yaml")
	checked := 0
	for _, file := range append(files, u.path("runs/quickstart/job.yaml")) {
		job, err := os.ReadFile(file)
		if testenv.Must(t, err); strings.Contains(file, ".replies.") || strings.Contains(file, ".sample.") {
			continue
		}
		if checked++; misfit(string(job)) != "" {
			t.Errorf("%s: %s", file, misfit(string(job)))
		}
	}
	if checked < 20 {
		t.Errorf("only %d jobs were found", checked)
	}
	for job, want := range map[string]string{
		"sampels: 2":                          "sampels",
		"samples: many":                       "/samples",
		"sandbox: {kind: dockr}":              "/sandbox/kind",
		"scorers: [{kind: exact, wieght: 2}]": "wieght",
		"model: {fallback: [{api: grpc}]}":    "/model/fallback/0/api",
	} {
		wantIn(t, misfit(job), want)
	}
}

// TestCompletionInBash loads the script into the real shell, and asks as the Tab key does.
func TestCompletionInBash(t *testing.T) {
	u := newUser(t)
	u.write("job.yaml", "")
	u.write("rows.jsonl", "")
	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		testenv.Skip(t, "bash-completion")
	}
	for typed, want := range map[string]string{
		"rep":                       "replay report",
		"init quick":                "quickstart",
		"run ":                      "job.yaml",
		"run --sandbox n":           "namespace",
		"run --scorer nu":           "number",
		"run --set agent.max_tur":   "agent.max_turns=",
		"report runs/a --format ju": "junit",
		"export runs/a --format sh": "sharegpt",
	} {
		said := u.shell(`. ` + library + `; . <(volley completion bash); compopt() { :; }
			COMP_LINE="volley ` + typed + `"; COMP_POINT=${#COMP_LINE}; read -ra COMP_WORDS <<<"$COMP_LINE"
			[ "${COMP_LINE% }" = "$COMP_LINE" ] || COMP_WORDS+=(""); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			__start_volley; printf '%s\n' "${COMPREPLY[@]%% *}"`)
		if got := strings.Join(strings.Fields(said), " "); got != want {
			t.Errorf("volley %s<Tab> offers %q, want %q", typed, got, want)
		}
	}
}

package runner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/volley/volley/runner/internal/part"
)

func TestACrewRefusesWhatWouldUseItsMachine(t *testing.T) {
	for keys, want := range map[string]string{
		`sandbox: {kind: local}`:                                   "sandbox.kind local",
		`sandbox: {kind: command, command: {shell: ./program.sh}}`: "sandbox.kind command",
		`sandbox: {kind: namespace, pass_env: [MINE]}`:             "sandbox.pass_env",
		`scorers: [{kind: program, run: ./program.sh}]`:            "scorers.0",
		`replay_of: "-"`:                         "a run of its own",
		`agent: {hooks: [{run: ./program.sh}]}`:  "agent.hooks.0",
		`agent: {memory: {dir: notes}}`:          "agent.memory",
		`agent: {memory: {dir: "-"}}`:            "agent.memory", // only to a dataset do these two name no file
		`agent: {skills: {dir: "hf://skills"}}`:  "agent.skills",
		`agent: {session_search: {runs: ["-"]}}`: "agent.session_search.runs.0",
		`agent: {web: {allow: [localhost]}}`:     "agent.web.allow",

		`agent: {mcp: [{name: s, host: true, run: ./program.sh}]}`:                       "agent.mcp.0",
		`agent: {mcp: [{name: s, run: ./program.sh, pass_env: [MINE]}]}`:                 "MCP server's pass_env",
		`agent: {mcp: [{name: s, url: "http://127.0.0.1:1", headers: {A: "${MINE}"}}]}`:  "agent.mcp.0.headers.A",
		`agent: {web: {service: searxng, url: "http://127.0.0.1:1", api_key_env: MINE}}`: "agent.web would send",
	} {
		brief := &part.Brief{Job: fmt.Sprintf(`{name: job, model: {name: m, base_url: "http://127.0.0.1:1/v1"}, %s}`, keys)}
		crew, err := Parts(Options{Out: t.TempDir()}).Crew(t.Context(), brief, part.Trust{})
		if err == nil {
			crew.Close()
		}
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, "start workers with --allow-") {
			t.Errorf("%s: got %s, want %q", keys, got, want)
		}
	}
}

func TestKeysGoOnlyAtOrBelowAnAllowedEndpoint(t *testing.T) {
	allowed := &trust{Endpoints: []string{"http://gpu-1:8000/v1/"}}
	for address, want := range map[string]bool{
		"http://GPU-1:8000/v1": true, "http://gpu-1:8000/v1/team": true,
		"http://gpu-1:8000/v1x": false, "http://gpu-1:8000/v1/../admin": false, "http://gpu-1:8001/v1": false,
		"https://gpu-1:8000/v1": false, "http://gpu-1:8000@other/v1": false, "gpu-1:8000/v1": false, "": false,
	} {
		if allowed.allows(address) != want {
			t.Errorf("%q: want %v", address, want)
		}
	}
}

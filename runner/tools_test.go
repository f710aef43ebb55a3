package runner

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/configs"
	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func TestTheToolExamplesEarnTheirReward(t *testing.T) {
	for _, name := range []string{"execute_code", "own_tools", "mcp", "tool_search"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "", "", echo)
			inDocker(t)
			_, err := configs.Write(name, f.dir)
			testenv.Must(t, err)
			job, err := LoadJob(f.path(name+".yaml"), Override{Key: "sandbox.image", Value: testenv.Debian})
			testenv.Must(t, err)
			_, err = Run(t.Context(), job, Options{Out: f.path("run")})
			testenv.Must(t, err)
			if finished, _ := f.records(); ending(finished[0]) != "completed answer 1" {
				t.Errorf("%s: %q", ending(finished[0]), results(finished[0]))
			}
			f.wantSameReplay()
		})
	}
}

func TestADeclaredToolGetsItsArgumentsAsData(t *testing.T) {
	const job = `
agent:
  toolsets: []
  max_repeats: 0
  tools:
    - name: say
      description: d
      parameters: {type: object, properties: {what: {type: string}, n: {type: integer}}, required: [what], additionalProperties: false}
      run: printf '%s|%s|' "$ARG_what" "$ARG_n"; ls
    - {name: whole, description: d, run: cat}
    - {name: count, description: d, run: wc -c}
    - {name: slow, description: d, run: sleep 600, timeout: 100ms}
sweep: {agent.max_turns: [20]}
`
	awkward := "'; touch a; \"$(touch b)\" `touch c` {{ id }}\n\\n%s é"
	onEachBackend(t, func(t *testing.T, settings []string) {
		f := newFixture(t, job, oneRow, play(
			fakeapi.Call("say", `{"what":`+jsontext.String(awkward)+`,"n":12345678901234567890}`),
			fakeapi.Call("say", `{"what":1,"z":1,"y":1,"x":1}`), fakeapi.Call("say", `{"what":"a\u0000"}`), fakeapi.Call("say", `{"what":"","n":1e999999999}`),
			fakeapi.Call("whole", `{"a":1,"a":["\u0000"]}`), fakeapi.Call("count", `{"a":"`+strings.Repeat("x", 300_000)+`"}`), fakeapi.Call("slow", ""),
			fakeapi.Call("say", `{"what":"`+strings.Repeat("x", 100<<10+1)+`"}`),
		))
		wantParts(t, results(f.only(settings...)), `{"output":`+jsontext.String(awkward+"|12345678901234567890|")+",",
			`additional properties 'x', 'y', 'z' not allowed; at '/what': got number, want string`, "no NUL", "out of range", `{"a":["\u0000"]}`, "300009", "killed after 100ms", "at most 100 KiB")
		if f.mustRun(settings...); f.server.Requests() != 9 { // the stored job is the same one
			t.Errorf("%d requests", f.server.Requests())
		}
	})
}

func TestBadToolsAreRefusedUpFront(t *testing.T) {
	for keys, want := range map[string]string{
		"tools: [{name: a.b, description: d, run: ls}]":                                                 "job.yaml:1: agent.tools.0.name is",
		"tools: [{name: read_file, description: d, run: ls}]":                                           "two tools would be called read_file",
		"tools: [{name: tool_call, description: d, run: ls}]":                                           "two tools",
		"tools: [{name: a-b, description: d, run: ls}, {name: a_b, description: d, run: ls}]":           "two tools",
		"tools: [{name: a, run: ls}]":                                                                   "description is missing",
		"tools: [{name: a, description: d, run: 'ls {{ x }}'}]":                                         "no template",
		"tools: [{name: a, description: d, run: ls $ARG_x}]":                                            `no parameter "x"`,
		"tools: [{name: a, description: d, run: no-such-program x}]":                                    "needs no-such-program",
		"tools: [{name: a, description: d, run: ls, parameters: {type: string}}]":                       "type: object",
		"tools: [{name: a, description: d, run: ls, parameters: {type: object, required: 1}}]":          "no JSON Schema",
		"tools: [{name: a, description: d, run: ls, parameters: {type: object, $ref: 'file:///none'}}]": "only to itself",
		"tools: [{name: " + strings.Repeat("a", 65) + ", description: d, run: ls}]":                     "at most 64 letters",
		"mcp: [{name: a}]": "run or url",
		"mcp: [{name: a, run: 'echo no module >&2; exit 3'}]":             "the MCP server a did not start: it ended with exit 3, and it said: no module",
		"mcp: [{name: a, run: sleep 600, timeout: 200ms}]":                "no answer came in 200ms",
		"mcp: [{name: a, run: ls}, {name: a, run: ls}]":                   "agent.mcp.1.name",
		"mcp: [{name: a, run: ls, pass_env: [HOME]}]":                     "only for `host: true`",
		"mcp: [{name: a, run: ls, host: true, pass_env: [UNSET_X]}]":      "UNSET_X, which is not set",
		"mcp: [{name: a, url: 'DEAD?api_key=1'}]":                         "holds a key",
		"mcp: [{name: a, url: 'DEAD', headers: {Authorization: Bearer}}]": "would be stored",
		"mcp: [{name: a, url: 'DEAD'}]":                                   "did not start",
	} {
		newFixture(t, "agent: {"+strings.ReplaceAll(keys, "DEAD", testenv.DeadURL())+"}", oneRow, echo).wantRefused(want)
	}
}

// seen is a hook that lists the calls.
type seen struct {
	mu    sync.Mutex
	names []string
}

func (s *seen) Before(_ context.Context, call trajectory.FunctionCall) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names = append(s.names, call.Name)
	return "", nil
}

func (*seen) After(_ context.Context, _ trajectory.FunctionCall, result string) (string, error) {
	return result, nil
}

func TestASearchStandsInForManyTools(t *testing.T) {
	job := "scorers: [{kind: exact}]\nagent:\n  toolsets: [code_execution]\n  max_repeats: 0\n  deny: {paths: ['*.pem']}\n  tools:\n" +
		`  - {name: showFile, description: Print a document., parameters: {type: object, properties: {path: {type: string}}}, run: 'echo "got $ARG_path"'}` + "\n"
	for i := range 200 {
		job += fmt.Sprintf("  - {name: filler_%d, description: Print nothing of use., run: ':'}\n", i)
	}
	var lists sync.Map
	f := newFixture(t, job, oneRow, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		lists.Store(gjson.GetBytes(r.Body, "tools").Raw, true)
		return play(
			fakeapi.Call("tool_search", `{"query":"printing files"}`), fakeapi.Call("tool_search", `{"offset":200}`), fakeapi.Call("tool_describe", `{"name":"showFile"}`),
			fakeapi.Call("tool_call", `{"name":"showFile","arguments":{"path":"a"}}`), fakeapi.Call("tool_call", `{"name":"showFile","arguments":"{\"path\":\"a.pem\"}"}`),
			fakeapi.Call("tool_call", `{"name":"showfile"}`), fakeapi.Call("tool_call", `{"name":"execute_code"}`), fakeapi.Call("tool_call", `{"name":"showFile","path":"a"}`),
			fakeapi.Call("showFile", `{}`), python("from volley_tools import showFile; print(showFile(path='b'))"),
		)(ctx, r)
	})
	hook := &seen{}
	_, err := f.runUnder(t.Context(), Options{Hooks: []agent.Hook{hook}}, inDocker(t)...)
	testenv.Must(t, err)
	finished, _ := f.records()
	r := finished[0]
	wantParts(t, results(r), `{"tools":[{"name":"showFile"`, `filler_199","description":"Print nothing of use."}],"total":201`, `"properties":{"path"`,
		"got a", "refused", `did you mean \"showFile\"`, "directly", "inside arguments", "through tool_call", "got b")
	n := 0
	for range lists.Range {
		n++
	}
	if got := fmt.Sprint(n, len(r.Tools), r.Counts.Tools["showFile"], hook.names); got != "1 4 {3 1} [tool_search tool_search tool_describe showFile execute_code showFile]" {
		t.Errorf("got %s", got)
	}
	f.wantSameReplay()

	same, err := f.job()
	testenv.Must(t, err)
	plans, err := Preview(t.Context(), same, Options{Out: f.path("other")})
	if testenv.Must(t, err); gjson.GetBytes(plans[0].Request, "tools.#").Int() != 4 {
		t.Errorf("a dry run shows %s", plans[0].Request)
	}
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/configs"
	"github.com/volley/volley/internal/agent/script"
	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/internal/tokens"
	"github.com/volley/volley/trajectory"
)

func python(code string) fakeapi.Reply {
	return fakeapi.Call("execute_code", `{"code":`+jsontext.String(code)+"}")
}

// onEachBackend gives a test the settings of each kind of sandbox, all with python3.
func onEachBackend(t *testing.T, test func(t *testing.T, settings []string)) {
	t.Run("docker", func(t *testing.T) { test(t, inDocker(t)) })
	t.Run("namespace", func(t *testing.T) {
		needNamespaces(t)
		testenv.Program(t, "/usr/bin/python3")
		test(t, []string{"sandbox.kind=namespace"})
	})
	t.Run("local", func(t *testing.T) {
		testenv.Program(t, "/usr/bin/python3")
		test(t, []string{"sandbox.env.PATH=/usr/bin:/bin"})
	})
}

// wantRefused sees that a job fails before it has a run folder or a reply.
func (f *fixture) wantRefused(want string, settings ...string) {
	f.t.Helper()
	_, err := f.run(settings...)
	if _, absent := os.Stat(f.path("run")); err == nil || errors.Is(err, ErrUnfinished) || !strings.Contains(err.Error(), want) || absent == nil || f.server.Requests() > 0 {
		f.t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func (f *fixture) wantSameReplay() {
	f.t.Helper()
	if found, err := f.replay(); err != nil || found.Drifted > 0 {
		f.t.Errorf("the replay gave %s, %v", jsontext.String(found), err)
	}
}

func TestOneScriptDoesTheWorkOfTenTurns(t *testing.T) {
	tokenizer, err := tokens.Load(t.Context(), testenv.Qwen3(t), tokens.Options{})
	testenv.Must(t, err)
	spend := func(toolsets string, answer answer) (turns, total int) {
		f := newFixture(t, "", "", answer)
		_, err := configs.Write("execute_code", f.dir)
		testenv.Must(t, errors.Join(err, os.Rename(f.path("execute_code.yaml"), f.path("job.yaml")), os.Rename(f.path("execute_code.jsonl"), f.path("rows.jsonl"))))
		r := f.only(append(inDocker(t), "agent.toolsets="+toolsets)...)
		if f.wantSameReplay(); ending(r) != "completed answer 1" || r.Counts.Tools["read_file"].Calls != 9 {
			t.Fatalf("%s, %+v: %q", ending(r), r.Counts.Tools, results(r))
		}
		for i, m := range r.Messages {
			if m.Role == trajectory.RoleAssistant { // a call costs its prompt and its reply
				n, err := tokenizer.Count(r.Messages[:i+1], r.Tools)
				testenv.Must(t, err)
				turns, total = turns+min(len(m.ToolCalls), 1), total+n
			}
		}
		return turns, total
	}
	const last = "The sum is 1097, and total.txt says so."
	slowTurns, slow := spend("[file]", func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		switch next := regexp.MustCompile(`next: ([\w.]+)|(Follow)`).FindStringSubmatch(r.Last()); {
		case next == nil:
			return fakeapi.Say(last)
		case next[1] == "none":
			return fakeapi.Call("write_file", `{"path":"total.txt","content":"1097\n"}`)
		case next[1] == "":
			return fakeapi.Call("read_file", `{"path":"ledger/start.txt"}`)
		default:
			return fakeapi.Call("read_file", `{"path":"ledger/`+next[1]+`"}`)
		}
	})
	replies, err := script.Load("../configs/execute_code.replies.yaml")
	testenv.Must(t, err)
	scripted, err := replies.For("ledger")
	testenv.Must(t, err)
	first, err := scripted.Generate(t.Context(), model.Request{})
	testenv.Must(t, err)
	fastTurns, fast := spend("[file, code_execution]", play(fakeapi.Call("execute_code", first.Message.ToolCalls[0].Function.Arguments), fakeapi.Say(last)))
	if t.Logf("%d tool turns take %d tokens, and %d takes %d", slowTurns, slow, fastTurns, fast); slowTurns != 10 || fastTurns != 1 || fast*2 > slow {
		t.Fail()
	}
}

func TestWhateverAScriptDoes(t *testing.T) {
	var replies []fakeapi.Reply
	var want []string
	for _, c := range [][2]string{
		{"from hermes_tools import *\nprint(terminal('mkdir sub; cd sub; export A=é; echo 1/0 >json2.py; echo hidden')['exit_code'])", `{"status":"success","output":"0\n","tool_calls_made":1}`},
		{"import os; print(os.environ['A'], os.path.basename(os.getcwd()))\nimport json2", `é sub\nTraceback`},
		{"from concurrent.futures import *\nfrom volley_tools import terminal\n" +
			"print(sum(ThreadPoolExecutor(8).map(lambda n: terminal(f'echo {n}')['output'] == f'{n}\\n', range(8))))", `"output":"8\n","tool_calls_made":8`},
		{"import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import volley_tools as t; print(t.terminal(\"echo deep\"))'])", "deep"},
		{`import os; os.write(1, b'\xff\0{"call":{"name":"terminal"}}\n'); input()`, `EOFError`},
		{"print('first' + 'x' * 50_000_000 + 'last')", `bytes cut ...]\nxxx`},
		{"import subprocess; print(subprocess.Popen(['sleep', '600']).pid, file=open('pid', 'w'))", `"success"`},
		{"import volley_tools as t\nfor f in t.execute_code, t.delegate_task, t.clarify, t.termnal: print(f(goal='g')['error'])",
			`cannot call execute_code\na script cannot call delegate_task\na script cannot call clarify\nthere is no tool \"termnal\": did you`},
		{"from volley_tools import terminal; print(terminal('git ' + 'push'))", "refused"},
		{"from volley_tools import terminal; print(terminal('x' * 5_000_000))", "over 4 MiB"},
		{"from volley_tools import terminal\nwhile True:\n try: terminal(':')\n except BaseException: pass", `"tool_calls_made":10,"exit_code":137,"error":"killed, as a script may make only 10 calls`},
		{"import os; os.kill(os.getppid(), 9)", "was killed"},
		{"def (", "SyntaxError"},
		{"print({'a', 'b', 'c', 'd'}); raise SystemExit(3)", `"exit_code":3`},
	} {
		replies, want = append(replies, python(c[0])), append(want, c[1])
	}
	replies = append(replies, fakeapi.Run(`ps -o stat= -p "$(cat pid)" | grep -vc Z`))
	onEachBackend(t, func(t *testing.T, settings []string) {
		f := newFixture(t, "agent: {toolsets: [terminal, code_execution, delegation, clarify], code_execution: {max_calls: 10}, deny: {commands: ['git push']}}", oneRow, play(replies...))
		r := f.only(settings...)
		wantParts(t, results(r), append(want, `"output":"0\n"`)...)
		if flood := results(r)[5]; len(flood) > 33<<10 || !strings.Contains(flood, "first") || !strings.Contains(flood, "last") || len(r.InnerCalls) != 22 || len(r.Children) > 0 {
			t.Errorf("%d bytes, and %d inner calls", len(flood), len(r.InnerCalls))
		}
	})
}

func TestAScriptsLimitLeavesOutItsCalls(t *testing.T) {
	f := newFixture(t, "agent: {toolsets: [terminal, code_execution], code_execution: {timeout: 3s}}", oneRow,
		play(python("import volley_tools as t; t.terminal('sleep 4'); print('after')\nwhile True: pass")))
	wantParts(t, results(f.only(inDocker(t)...)), `{"status":"timeout","output":"after\n","tool_calls_made":1,"exit_code":124`)

	f = newFixture(t, "agent: {toolsets: [code_execution], timeout: 1s}", oneRow, play(python("import time; time.sleep(600)")))
	if r := f.only(inDocker(t)...); r.StopReason != trajectory.StopTimeout {
		t.Errorf("%s", ending(r))
	}
}

func TestScriptsOfSubagentsAreResumedAndReplayed(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	code := python("import volley_tools as t\nfor n in {'a', 'b', 'c'}: print(t.terminal('echo ' + n))\n1/0")
	f := newFixture(t, "agent: {toolsets: [terminal, code_execution, delegation]}\nscorers: [{kind: exact}]\nattempts: 1", oneRow, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Prompt() != "p" {
			return play(code)(ctx, r)
		} else if r.Turn() == 2 && down.Load() {
			return fakeapi.Fail(400, `{"error":{"message":"no"}}`)
		}
		return play(fakeapi.Call("delegate_task", `{"tasks":[{"goal":"a"},{"goal":"b"}]}`), code, fakeapi.Run(":"))(ctx, r)
	})
	f.mustStop("in error", inDocker(t)...)
	down.Store(false)
	f.mustRun(inDocker(t)...)
	finished, _ := f.records()
	for _, r := range finished[0].Children {
		if gjson.Get(results(r)[0], "tool_calls_made").Int() != 3 || len(r.InnerCalls) != 3 {
			t.Errorf("%q", results(r))
		}
	}
	// Eight replies, the refused request, and at most the reply that may have caused that.
	if f.wantSameReplay(); f.server.Requests() > 10 {
		t.Errorf("%d requests", f.server.Requests())
	}
}

func TestAnImageWithoutPythonCostsNothing(t *testing.T) {
	const job = "agent: {toolsets: [code_execution]}\nattempts: 1"
	newFixture(t, job, numbered(5), echo).wantRefused("needs python3", append(inDocker(t), "sandbox.image="+testenv.Busybox)...)

	f := newFixture(t, job, fmt.Sprintf(`{"id":"a","prompt":"p","docker_image":%q}`+"\n"+`{"id":"b","prompt":"p","docker_image":%q}`, testenv.Busybox, testenv.Debian), echo)
	if s := f.mustStop("needs python3", inDocker(t)[0]); s.Finished != 1 || f.server.Requests() != 1 {
		t.Errorf("%s", s.JSON())
	}
}

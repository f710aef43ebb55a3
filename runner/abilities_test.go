package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

// byPrompt plays each conversation's own replies, which it tells apart by the first word of the prompt.
func byPrompt(replies map[string][]fakeapi.Reply) answer {
	return func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		return play(replies[strings.Fields(r.Prompt())[0]]...)(ctx, r)
	}
}

func results(r *trajectory.Record) (all []string) {
	for _, m := range r.Messages {
		if m.Role == trajectory.RoleTool {
			all = append(all, m.Content)
		}
	}
	return all
}

func wantParts(t *testing.T, got []string, parts ...string) {
	t.Helper()
	for i, part := range parts {
		if len(got) != len(parts) || !strings.Contains(got[i], part) {
			t.Fatalf("no %q at %d in %q", part, i, got)
		}
	}
}

const team = "agent: {toolsets: [terminal, delegation, clarify], delegation: {max_depth: 2, max_children: 3}}\nscorers: [{kind: command, run: 'cat a b deep'}]\n"

var teamwork = byPrompt(map[string][]fakeapi.Reply{
	"p": {
		fakeapi.Call("delegate_task", `{"context":"Shared.","tasks":[{"goal":"a"},{"goal":"b","context":"Own."}]}`),
		fakeapi.Call("delegate_task", `{"tasks":[{"goal":"x"},{"goal":"y"}]}`),
	},
	"a":    {fakeapi.Run("echo $WORD >a; cat a"), fakeapi.Say("made a")},
	"b":    {fakeapi.Run("touch b"), fakeapi.Call("delegate_task", `{"goal":"deep"}`)},
	"deep": {fakeapi.Call("delegate_task", `{"goal":"deeper"}`), fakeapi.Call("clarify", `{"question":"?"}`), fakeapi.Run("touch deep")},
})

func TestSubagentsNestAndAreReplayedAndTrainedOn(t *testing.T) {
	f := newFixture(t, team+"model: {tokens: true}", oneRow, teamwork)
	r := f.only()
	wantParts(t, results(r), `{"results":[{"task_index":0,"status":"completed","summary":"made a","api_calls":2},{"task_index":1,`, "at most 1 now")
	family := r.Family()
	wantParts(t, results(family[3]), "there is no tool", "there is no tool", `"exit_code":0`)
	if ending(r) != "completed answer 1" || len(family) != 4 || family[2].Messages[1].Content != "b\n\nShared.\n\nOwn." || r.Counts.Subagents != 3 || r.Counts.Turns != 12 {
		t.Errorf("%s, %d agents, %+v", ending(r), len(family), r.Counts)
	}
	f.wantBilled(f.mustRun())
	if rows, stats, err := rollout.Rows([]*trajectory.Record{r}, rollout.Options{}); len(rows) != 4 || stats.Turns != 12 || err != nil {
		t.Errorf("%d rows, %+v, %v", len(rows), stats, err)
	}
	found, err := f.replay("sandbox.env.WORD=other")
	if err != nil || found.Drifted != 1 || !strings.Contains(found.Differences[0].Drift.Now, "other") {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestCancellingAParentStopsItsChildrenAndNothingIsBoughtTwice(t *testing.T) {
	f := newFixture(t, team, oneRow, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Prompt() == "deep" && r.Turn() == 2 {
			return fakeapi.Run("touch deep $MARK; test -e $MARK.go || sleep 600")
		}
		return teamwork(ctx, r)
	})
	mark := "sandbox.env.MARK=" + f.path("mark")
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		_, err := f.runUnder(ctx, Options{}, mark)
		stopped <- err
	}()
	testenv.Eventually(t, "the grandchild's command", func() bool {
		_, err := os.Stat(f.path("mark"))
		return err == nil
	})
	if cancel(); !errors.Is(<-stopped, context.Canceled) {
		t.Fatal("it was not interrupted")
	}
	f.write("mark.go", "")
	if r := f.only(mark); ending(r) != "completed answer 1" || f.server.Requests() != 12 {
		t.Errorf("%s after %d requests", ending(r), f.server.Requests())
	}
}

func TestSubagentsSpendTheParentsBudgetButNoOutage(t *testing.T) {
	endless := func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Prompt() != "p" {
			return fakeapi.Run(fmt.Sprint("echo ", r.Turn()))
		}
		return teamwork(ctx, r)
	}
	r := newFixture(t, team, oneRow, endless).only("agent.token_limit=5000")
	if spent := r.Usage.InputTokens + r.Usage.OutputTokens; r.StopReason != trajectory.StopTokenLimit || spent > 7000 || len(r.Steps) != 1 {
		t.Errorf("%s after %d tokens", r.StopReason, spent)
	}

	var first atomic.Int64
	f := newFixture(t, team, oneRow, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if first.CompareAndSwap(0, time.Now().UnixMilli()); strings.HasPrefix(r.Prompt(), "a") && time.Now().UnixMilli() < first.Load()+3500 {
			return fakeapi.Fail(429, "later", "Retry-After", "1")
		}
		return teamwork(ctx, r)
	})
	if r := f.only("agent.timeout=3s", "model.tries=20"); ending(r) != "completed answer 1" {
		t.Errorf("a child's wait made it %s", ending(r))
	}

	f = newFixture(t, team, oneRow, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Prompt() == "deep" {
			return fakeapi.Fail(400, `{"error":{"message":"no"}}`)
		}
		return teamwork(ctx, r)
	})
	if s := f.mustStop("in error", "attempts=1"); s.ErrorGroups["provider"].Episodes != 1 {
		t.Errorf("%s", s.JSON())
	}
}

func TestAUserWithFixedTurns(t *testing.T) {
	f := newFixture(t, "agent: {toolsets: [clarify], user: {turns: ['{{ more }}', 'Bye, {{ id }}.']}}\nscorers: [{kind: exact}]", `{"id":"t","prompt":"p","target":"done","more":["Blue.","And now?"]}`,
		play(fakeapi.Call("clarify", `{"question":"Colour?"}`), fakeapi.Say("one"), fakeapi.Say("two"), fakeapi.Call("clarify", `{"question":"More?"}`)))
	r := f.only()
	wantParts(t, results(r), `{"user_response":"Blue."}`, "does not answer")
	if got := fmt.Sprintf("%s %s %s %s", r.Messages[4].Content, r.Messages[4].Origin, r.Messages[6].Content, ending(r)); got != "And now? user_sim Bye, t. completed answer 1" || r.Sandbox != nil {
		t.Errorf("got %s", got)
	}
	if _, err := f.run("agent.user.turns={{ absent }}"); err == nil || !strings.Contains(err.Error(), "rows.jsonl:1: agent.user.turns") {
		t.Errorf("got %v", err)
	}
}

func TestAModelAsTheUser(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	f := newFixture(t, "agent: {toolsets: [terminal, clarify], user: {model: {name: user}, instructions: 'Your code is {{ code }}.'}}\nattempts: 1\nscorers: [{kind: command, run: 'grep 4711 code'}]",
		`{"id":"t","prompt":"p","code":4711}`, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
			switch {
			case r.Model != "user":
				return play(fakeapi.Say("What is your code?"), fakeapi.Run("echo 4711 >code; echo hidden"), fakeapi.Call("clarify", `{"question":"Sure?","choices":["yes","no"]}`))(ctx, r)
			case r.Turn() == 3 && down.Load():
				return fakeapi.Fail(400, `{"error":{"message":"This model's maximum context length is 3 tokens"}}`)
			case strings.Contains(string(r.Body), "hidden") || !strings.Contains(r.Messages[0].Content, "Your code is 4711."):
				return fakeapi.Say("I see too much or too little.")
			}
			return fakeapi.Say([]string{"", "It is 4711.", r.Last(), "Thanks. [END]"}[r.Turn()])
		})
	f.mustStop("simulated user's window")
	down.Store(false)
	f.wantBilled(f.mustRun())
	finished, _ := f.records()
	wantParts(t, results(finished[0]), "hidden", `Sure?\n- yes\n- no`)
	if r := finished[0]; ending(r) != "completed answer 1" || r.Messages[2].Origin != trajectory.OriginUserSim || f.server.Requests() != 8 {
		t.Errorf("%s, %d requests", ending(r), f.server.Requests())
	}
	if found, err := f.replay(); err != nil || found.Drifted > 0 {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestDenyRules(t *testing.T) {
	file := func(tool, path string) fakeapi.Reply {
		return fakeapi.Call(tool, `{"path":"fine","path":`+jsontext.String(path)+"}")
	}
	f := newFixture(t, "dataset: {files: {private/a: hush, b.pem: hush, fine: word}, setup: 'ln -s private/a link; mkdir sub'}\n"+
		"agent: {max_repeats: 0, toolsets: [terminal, file, delegation], deny: {commands: ['git\\s+push'], paths: [private/**, '*.pem']}}", oneRow, byPrompt(map[string][]fakeapi.Reply{
		"p": {
			fakeapi.Run("touch ran; git  push"), file("read_file", "sub/../private/a"), file("read_file", "link"), fakeapi.Run(`cat "b.pem"`),
			fakeapi.Call("search_files", `{"pattern":"hush"}`), fakeapi.Run("cd sub"), fakeapi.Run("cat<../private/a"), file("read_file", "../fine"),
			fakeapi.Call("delegate_task", `{"goal":"child"}`), fakeapi.Run("ls ../ran"),
		},
		"child": {fakeapi.Run("git push")},
	}))
	r := f.only()
	wantParts(t, results(r), "refused: commands that match", "refused", "refused", "refused", "refused", `"exit_code":0`, "refused", "word", "completed", "No such file")
	wantParts(t, results(r.Children[0]), "refused")
}

func TestAHookProgramRefusesRewritesAndFailsShut(t *testing.T) {
	f := newFixture(t, "agent: {max_repeats: 0, hooks: [{run: sh hook.sh, tools: [terminal], timeout: 2s}]}", oneRow,
		play(fakeapi.Run("echo forbid"), fakeapi.Run("echo swap"), fakeapi.Run("touch crash"), fakeapi.Run("echo typo"), fakeapi.Run("echo hang"), fakeapi.Run("echo late"), fakeapi.Run("ls")))
	f.write("hook.sh", `case $(cat) in
		*before*forbid*) echo '{"refuse": "not today"}';;
		*after*swap*) echo '{"result": "other"}';;
		*before*crash*) exit 1;;
		*before*typo*) echo '{"refused": "no"}';;
		*before*hang*) sleep 600;;
		*after*late*) exit 1;;
	esac`)
	wantParts(t, results(f.only()), "refused: not today", "other", "a guard failed", "a guard failed", "a guard failed", "withheld", `{"output":"",`)
	if !strings.Contains(strings.Join(f.logs, "\n"), "a guard failed") {
		t.Errorf("the log: %q", f.logs)
	}
}

func TestSecretsReachNeitherTheModelNorTheFolder(t *testing.T) {
	secret, key := "own-secret-value", "ghp_"+strings.Repeat("k7", 18)
	t.Setenv("OWN", secret)
	t.Setenv("KEY", key)
	var leaked atomic.Bool
	f := newFixture(t, "agent: {secrets: [OWN]}\nsandbox: {pass_env: [OWN, KEY]}\nscorers: [{kind: command, run: 'echo $OWN; false'}]", oneRow, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		leaked.CompareAndSwap(false, strings.Contains(string(r.Body), secret) || strings.Contains(string(r.Body), key))
		return play(fakeapi.Run("echo $OWN; echo $KEY"))(ctx, r)
	})
	r := f.only()
	if wantParts(t, results(r), `[REDACTED]\n[REDACTED]`); leaked.Load() || strings.Contains(jsontext.String(r), secret) {
		t.Errorf("leaked: %s", jsontext.String(r))
	}
	testenv.Must(t, filepath.WalkDir(f.path("run"), func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), secret) {
			t.Errorf("it is in %s", path)
		}
		return err
	}))
}

func TestAbilitiesBeyondTheirLimitsAreRefused(t *testing.T) {
	t.Setenv("SHORT", "eleven char")
	for keys, want := range map[string]string{
		"toolsets: [code_execution], code_execution: {max_calls: 10001}": "max_calls must be from 1 to 10000",
		"toolsets: [delegation], delegation: {max_depth: 9}":             "max_depth of at most 8",
		"toolsets: [skills], skills: {max_written: 17MiB}":               "max_written must be at most 16MiB",
		"toolsets: [memory], memory: {max_chars: 1000001}":               "max_chars must be from 1 to 1000000",
		"agents_md: true, max_agents_md: 5MiB":                           "max_agents_md must be from 256 bytes to 4MiB",
		"secrets: [SHORT]":                                               "at least 12 characters",
	} {
		newFixture(t, "agent: {"+keys+"}", oneRow, echo).wantRefused(want)
	}
}

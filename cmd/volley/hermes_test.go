package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
)

// hermesUser has a model on loopback, local sandboxes and no hub.
type hermesUser struct {
	*user
	server *fakeapi.Server

	mu    sync.Mutex
	asked []fakeapi.Request
}

func newHermesUser(t *testing.T, answer func(context.Context, fakeapi.Request) fakeapi.Reply) *hermesUser {
	u := &hermesUser{user: newUser(t)}
	u.env = []string{"TERMINAL_ENV=local", "TERMINAL_DOCKER_IMAGE=", "HF_HUB_OFFLINE=1", "HF_HOME=" + t.TempDir(), "HF_ENDPOINT=" + testenv.DeadURL()}
	u.server = fakeModel(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		u.mu.Lock()
		u.asked = append(u.asked, r)
		u.mu.Unlock()
		return answer(ctx, r)
	})
	return u
}

func (u *hermesUser) command(name string, flags ...string) []string {
	return append([]string{"hermes", name, "--model=m", "--base_url=" + u.server.URL}, flags...)
}

func (u *hermesUser) batch(flags ...string) []string {
	return u.command("batch", append([]string{"--dataset_file=prompts.jsonl", "--batch_size=2", "--run_name=r"}, flags...)...)
}

func (u *hermesUser) writePrompts(prompts ...string) {
	var rows string
	for _, prompt := range prompts {
		rows += `{"prompt": ` + jsontext.String(prompt) + "}\n"
	}
	u.write("prompts.jsonl", rows)
}

// requests returns those that came since it was last called.
func (u *hermesUser) requests() (asked []fakeapi.Request) {
	u.mu.Lock()
	defer u.mu.Unlock()
	asked, u.asked = u.asked, nil
	return asked
}

func (u *hermesUser) wantBought(prompts ...string) {
	u.t.Helper()
	var got []string
	for _, r := range u.requests() {
		got = append(got, r.Prompt())
	}
	wantSame(u.t, slices.Sorted(slices.Values(got)), prompts)
}

// column returns a gjson path's value in each line of a file, with spaces between.
func (u *hermesUser) column(file, path string) string {
	u.t.Helper()
	var values []string
	for line := range strings.Lines(u.read(file)) {
		values = append(values, gjson.Get(line, path).String())
	}
	return strings.Join(values, " ")
}

// steady returns a file with its times and durations masked, if they have Hermes' form.
func (u *hermesUser) steady(file string) string {
	u.t.Helper()
	masked := regexp.MustCompile(`"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}"`).ReplaceAllString(u.read(file), "TIME")
	masked = regexp.MustCompile(`"duration_seconds": \d+\.\d\d?`).ReplaceAllString(masked, `"duration_seconds": SECONDS`)
	return regexp.MustCompile(`call_\d+_`).ReplaceAllString(masked, "call_")
}

func (u *hermesUser) wantNowhere(secret string, p *process) {
	u.t.Helper()
	all := p.stdout.String() + p.stderr.String()
	testenv.Must(u.t, filepath.WalkDir(u.dir, func(path string, entry fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(u.dir, path); err == nil && !entry.IsDir() {
			all += u.read(name)
		} else if name, ok := strings.CutSuffix(name, "/trajectories"); ok {
			all += jsontext.String(u.records(name))
		}
		return err
	}))
	if strings.Contains(all, secret) {
		u.t.Errorf("%s was stored or shown", secret)
	}
}

func wantSame[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func reasoned(reply fakeapi.Reply) fakeapi.Reply {
	reply.Reasoning = "Think."
	return reply
}

func answers(context.Context, fakeapi.Request) fakeapi.Reply { return reasoned(fakeapi.Say("Done.")) }

// obeys runs its prompt as a command, and then answers.
func obeys(_ context.Context, r fakeapi.Request) fakeapi.Reply {
	if r.Turn() == 0 {
		return reasoned(fakeapi.Run(r.Prompt()))
	}
	return fakeapi.Say("Done.")
}

func TestHermesBatchWritesHermesFiles(t *testing.T) {
	u := newHermesUser(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		return []fakeapi.Reply{reasoned(fakeapi.Run("echo '<é>'")), fakeapi.Call("read_file", "{}"), fakeapi.Say("Done.")}[r.Turn()]
	})
	u.writePrompts("Go.", "Go.", "Go.")
	u.write("system.txt", "Tools follow.\n<tools>\n{{ tools }}\n</tools>\n")
	wantIn(t, u.ok(u.batch("--system_template=system.txt")...).stdout.String(), "3 rows in data/r/trajectories.jsonl")

	system := regexp.MustCompile(`"Tools follow.\\n<tools>\\n\[\{\\"name\\": \\"terminal\\".*?\\"required\\": null\}\]\\n</tools>"`)
	row := func(index, batch int) string {
		return fmt.Sprintf(`{"prompt_index": %d, "conversations": [{"from": "system", "value": SYSTEM}, {"from": "human", "value": "Go."}, `+
			`{"from": "gpt", "value": "<think>\nThink.\n</think>\n<tool_call>\n{\"name\": \"terminal\", \"arguments\": {\"command\": \"echo '<é>'\"}}\n</tool_call>"}, `+
			`{"from": "tool", "value": "<tool_response>\n{\"tool_call_id\": \"call_0\", \"name\": \"terminal\", \"content\": {\"output\": \"<é>\\n\", \"exit_code\": 0}}\n</tool_response>"}, `+
			`{"from": "gpt", "value": "<think>\n</think>\n<tool_call>\n{\"name\": \"read_file\", \"arguments\": {}}\n</tool_call>"}, `+
			`{"from": "tool", "value": "<tool_response>\n{\"tool_call_id\": \"call_0\", \"name\": \"read_file\", \"content\": {\"error\": \"the argument \\\"path\\\" is missing\"}}\n</tool_response>"}, `+
			`{"from": "gpt", "value": "<think>\n</think>\nDone."}], "metadata": {"batch_num": %d, "timestamp": TIME, "model": "m"}, `+
			`"completed": true, "partial": false, "api_calls": 3, "toolsets_used": ["terminal", "file"], `+
			`"tool_stats": {"patch": %[3]s, "read_file": {"count": 1, "success": 0, "failure": 1}, "search_files": %[3]s, `+
			`"terminal": {"count": 1, "success": 1, "failure": 0}, "write_file": %[3]s}, `+
			`"tool_error_counts": {"patch": 0, "read_file": 1, "search_files": 0, "terminal": 0, "write_file": 0}}`+"\n",
			index, batch, `{"count": 0, "success": 0, "failure": 0}`)
	}
	for file, want := range map[string]string{
		"batch_0.jsonl": row(0, 0) + row(1, 0), "batch_1.jsonl": row(2, 1), "trajectories.jsonl": row(0, 0) + row(1, 0) + row(2, 1),
		"checkpoint.json": `{
  "run_name": "r",
  "completed_prompts": [
    0,
    1,
    2
  ],
  "batch_stats": {
    "0": {
      "processed": 2,
      "skipped": 0,
      "discarded_no_reasoning": 0
    },
    "1": {
      "processed": 1,
      "skipped": 0,
      "discarded_no_reasoning": 0
    }
  },
  "last_updated": TIME
}`,
		"statistics.json": `{
  "run_name": "r",
  "distribution": "default",
  "total_prompts": 3,
  "total_batches": 2,
  "batch_size": 2,
  "model": "m",
  "completed_at": TIME,
  "duration_seconds": SECONDS,
  "tool_statistics": {
    "read_file": {
      "count": 3,
      "success": 0,
      "failure": 3,
      "success_rate": 0.0,
      "failure_rate": 100.0
    },
    "terminal": {
      "count": 3,
      "success": 3,
      "failure": 0,
      "success_rate": 100.0,
      "failure_rate": 0.0
    }
  },
  "reasoning_statistics": {
    "total_assistant_turns": 9,
    "turns_with_reasoning": 3,
    "turns_without_reasoning": 6
  },
  "discarded_no_reasoning": 0
}`,
	} {
		wantSame(t, system.ReplaceAllString(u.steady("data/r/"+file), "SYSTEM"), want)
	}

	u.ok("import", "data/r/trajectories.jsonl", "--out", "again")
	imported, raw := u.records("again"), u.records("data/r/volley/run")
	if len(imported) != 3 || len(raw) != 3 {
		t.Fatalf("%d imported records and %d raw ones", len(imported), len(raw))
	}
	wantSame(t, imported[0].Counts.Tools, raw[0].Counts.Tools)
}

func TestHermesBatchTakesFiresSpellings(t *testing.T) {
	for _, flags := range []string{
		"--max_tokens=7 --reasoning_disabled --providers_allowed=a,b --provider_sort=price --max_samples=1 --resume",
		"--max-tokens 7 --reasoning-disabled True --providers-allowed a,b --provider-sort price --max-samples 1 --resume False --verbose",
		"--max_tokens 7 --reasoning_effort=none --reasoning_disabled=False --providers_allowed a,b --providers_order None --provider_sort price " +
			"--max_samples 1 --noresume --log_prefix_chars 5 --num_workers=1",
	} {
		u := newHermesUser(t, answers)
		u.writePrompts("a", "b")
		u.ok(u.batch(strings.Fields(flags)...)...)
		asked := u.requests()
		wantSame(t, len(asked), 1)
		wantSame(t, gjson.GetBytes(asked[0].Body, "[max_tokens,reasoning_effort,provider]").Raw, `[7,"none",{"only":["a","b"],"sort":"price"}]`)
	}
	wantIn(t, newUser(t).ok("hermes", "batch", "--list_distributions=True").stdout.String(), "terminal_only   terminal 100%, file 100%")
	wantIn(t, newUser(t).ok("hermes", "batch", "--help").stdout.String(), "--dataset_file FILE")
}

func TestHermesRefusesBadInputBeforeItSpends(t *testing.T) {
	u := newHermesUser(t, answers)
	u.writePrompts("a")
	u.write("none.jsonl", `{"question": "a"}`)
	u.write("data/merged/trajectories.jsonl", "{}\n")
	u.write("typo.yaml", "compression: {target_max_token: 5}")
	u.write("named.yaml", "tokenizer: {name: some/model}")
	for want, args := range map[string][]string{
		`no "modal" sandbox`:                    u.batch("--env=modal"),
		`did you mean "science"`:                u.batch("--distribution=sceince"),
		"--batch_size must be":                  u.batch("--batch_size=-1"),
		"none.jsonl:1: the row has no prompt":   u.batch("--dataset_file=none.jsonl"),
		"within data":                           u.batch("--run_name=../x"),
		"not the shards":                        u.batch("--run_name=merged", "--resume"),
		"not a list of messages":                u.batch("--prefill_messages_file=none.jsonl"),
		"no place for the tools":                u.batch("--system_template=none.jsonl"),
		"no flag before it":                     u.batch("--resume", "please"),
		"unknown flag: --colour":                u.batch("--colour=red"),
		"either --task or --prompts_file":       u.command("swe"),
		"none.jsonl is the input too":           u.command("swe", "--prompts_file=none.jsonl", "--output_file=none.jsonl"),
		"prompts.jsonl is the input too":        u.command("compress", "--input=prompts.jsonl", "--output=prompts.jsonl"),
		`did you mean "target_max_tokens"`:      u.command("compress", "--input=prompts.jsonl", "--config=typo.yaml"),
		"absent.yaml":                           u.command("compress", "--input=prompts.jsonl", "--config=absent.yaml"),
		"tokenizer some/model":                  u.command("compress", "--input=prompts.jsonl", "--config=named.yaml"),
		"tokenizer moonshotai/Kimi-K2-Thinking": u.command("compress", "--input=prompts.jsonl", "--tokenizer=moonshotai/Kimi-K2-Thinking"),
	} {
		wantIn(t, u.start(args...).wantExit(t, 2).stderr.String(), want)
	}
	u.wantBought()
}

func TestHermesBatchSendsWhatItDoesNotWrite(t *testing.T) {
	const key = "sk-not-for-the-disk"
	u := newHermesUser(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Header.Get("Authorization") != "Bearer "+key {
			return fakeapi.Fail(401, `{"error":{"message":"bad key `+r.Header.Get("Authorization")+`"}}`)
		}
		return []fakeapi.Reply{1: reasoned(fakeapi.Run("env")), fakeapi.Say("Done.")}[r.Turn()]
	})
	u.writePrompts("Go.")
	u.write("prefill.json", `[{"role": "user", "content": "Primer?"}, {"role": "assistant", "content": "Primed."}]`)
	command := u.batch("--ephemeral_system_prompt", "Be a pirate.", "--prefill_messages_file=prefill.json", "--api_key")
	refused := u.start(append(command, key+"-old")...).wantExit(t, 2)
	wantIn(t, refused.stderr.String(), "check the key in --api_key")
	u.wantNowhere(key, refused)
	u.wantNowhere(key, u.ok(append(command, key)...))

	wantSame(t, gjson.GetBytes(u.requests()[0].Body, "messages.#.content").Raw, `["Be a pirate.","Primer?","Primed.","Go."]`)
	if rows := u.read("data/r/trajectories.jsonl"); !strings.Contains(rows, "PATH=") || strings.Contains(rows, "pirate") || strings.Contains(rows, "Prime") {
		t.Error(rows)
	}
}

func TestHermesBatchAccountsForEveryLine(t *testing.T) {
	var mended atomic.Bool
	u := newHermesUser(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		switch prompt := r.Prompt(); {
		case prompt == "plain":
			return fakeapi.Say("Done.")
		case prompt == "scratchpad":
			return fakeapi.Say("<REASONING_SCRATCHPAD>Hm.</REASONING_SCRATCHPAD>Done.")
		case prompt == "endless" && r.Turn() < 2:
			return reasoned(fakeapi.Run("true"))
		case prompt == "invents" && r.Turn() == 0:
			return reasoned(fakeapi.Call("teleport", "{}"))
		case prompt == "fails" && !mended.Load():
			return fakeapi.Fail(400, `{"error":{"message":"not today"}}`)
		}
		return answers(ctx, r)
	})
	u.write("prompts.jsonl", `{"prompt": "plain"}

{broken
{"question": "no prompt"}
{"prompt": ""}
{"prompt": "endless", "id": 1, "choices": ["x", "y"]}
{"prompt": "invents", "id": 1}
{"prompt": "fails"}
{"prompt": "scratchpad"}`)
	const rows, receipts = "data/r/trajectories.jsonl", "data/r/volley/left_out.jsonl"
	p := u.start(u.batch("--max_turns=2")...).wantExit(t, 3)
	wantIn(t, p.stdout.String(), "2 rows", "1 prompt yet to finish", receipts, "1 no_reasoning", "2 bad_prompt")
	wantSame(t, u.column(rows, "[prompt_index,completed,conversations.#.from]"),
		`[2,false,["system","human","gpt","tool","gpt","tool","human","gpt"]] [5,true,["system","human","gpt"]]`)
	wantSame(t, u.read("data/r/batch_0.jsonl"), `{"prompt_index": 0, "discarded": "no_reasoning", "prompt": "plain"}`+"\n")
	wantIn(t, u.column(receipts, "[reason,place,prompt_index]"), `["unreadable","prompts.jsonl:3"] ["bad_prompt","prompts.jsonl:4"] ["bad_prompt","prompts.jsonl:5"]`,
		`["no_reasoning",0]`, `["unknown_tool",3]`, `["failed",4]`)
	wantSame(t, gjson.Get(u.read("data/r/statistics.json"), "discarded_no_reasoning").Int(), 1)

	u.requests()
	mended.Store(true)
	u.ok(u.batch("--max_turns=2", "--keep_all")...)
	u.wantBought("fails")
	wantSame(t, u.column(rows, "prompt_index"), "0 2 3 4 5")
	wantSame(t, u.column(receipts, "reason"), "unreadable bad_prompt bad_prompt")
}

func TestHermesBatchFollowsAnEditedDataset(t *testing.T) {
	u := newHermesUser(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		if r.Prompt() == "fails" {
			return fakeapi.Fail(400, `{"error":{"message":"never"}}`)
		}
		return answers(ctx, r)
	})
	u.writePrompts("a", "b", "gone", "", "fails")
	u.start(u.batch()...).wantExit(t, 3)
	u.requests()
	u.writePrompts("new", "b", "a", "a")
	u.ok(u.batch()...)
	u.wantBought("a", "new")
	wantSame(t, u.column("data/r/trajectories.jsonl", "conversations.1.value"), "a new b gone a")
	wantIn(t, u.start(u.batch("--model=other")...).wantExit(t, 2).stderr.String(), `model.name: was "m", now "other"`, "another --run_name")
	u.wantBought()
}

func TestHermesBatchCarriesOnHermesOwnFolder(t *testing.T) {
	row := func(index int, prompt, more string) string {
		return fmt.Sprintf(`{"prompt_index": %d, "conversations": [{"from": "system", "value": "Theirs."}, {"from": "human", "value": %q}, `+
			`{"from": "gpt", "value": "<think>\nHm.\n</think>\nOld."}], "metadata": {"batch_num": 0, "timestamp": "2026-01-02T03:04:05.678901", "model": "m"}, `+
			`"completed": true, "partial": false, "api_calls": 1, "toolsets_used": ["web"], "tool_stats": {"web_search": {"count": 0, "success": 0, "failure": 0}}, `+
			`"tool_error_counts": {"web_search": 0}%s}`+"\n", index, prompt, more)
	}
	u := newHermesUser(t, answers)
	u.writePrompts("twin", " twin\n", "dull", "failed", "torn", "moved", "fresh")
	shards := map[string]string{
		"batch_0.jsonl":  row(1, "twin", ""),
		"batch_1.jsonl":  `{"prompt_index": 2, "discarded": "no_reasoning", "prompt": "dull"}` + "\n" + row(3, "failed", `, "failed": true`),
		"batch_2.jsonl":  row(4, "torn", "")[:90],
		"batch_10.jsonl": row(20, "moved", ""),
	}
	testenv.WriteFiles(t, u.path("data/r"), shards)
	u.write("data/r/checkpoint.json", `{"run_name": "r", "completed_prompts": [1, 2, 4, 20], "batch_stats": {}, "last_updated": null}`)
	wantIn(t, u.start(u.batch()...).wantExit(t, 2).stderr.String(), "--resume")

	const rows = "data/r/trajectories.jsonl"
	wantIn(t, u.ok(u.batch("--resume", "True")...).stdout.String(), "6 rows", "1 failed", "1 no_reasoning", "1 unreadable")
	u.wantBought("failed", "fresh", "torn", "twin")
	first := u.read(rows)
	u.ok(u.batch("--resume")...)
	u.wantBought()
	wantSame(t, u.read(rows), first)
	wantSame(t, u.column(rows, "prompt_index"), "0 1 3 4 6 20")
	wantSame(t, u.column(rows, "tool_stats.web_search.count"), "0 0 0 0 0 0")
	wantIn(t, first, row(1, "twin", ""), row(20, "moved", ""))
	for name, theirs := range shards {
		if now := u.read("data/r/" + name); !strings.HasPrefix(now, strings.TrimSpace(theirs)+"\n") {
			t.Errorf("%s has lost what Hermes wrote:\n%s", name, now)
		}
	}
	wantSame(t, gjson.Get(u.read("data/r/checkpoint.json"), "[completed_prompts|@ugly,batch_stats.@keys]").Raw, `[[0,1,2,3,4,6,20],["0","1","2","3","10"]]`)

	testenv.Must(t, os.RemoveAll(u.path("data/r/volley"))) // now every row is as good as Hermes' own
	u.ok(u.batch("--resume")...)
	u.wantBought()
	wantSame(t, u.read(rows), first)
}

func TestHermesBatchResumesAfterASignal(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			const rows = "data/r/trajectories.jsonl"
			u := newHermesUser(t, obeys)
			slow := fmt.Sprintf("touch %s; until [ -e %s ]; do sleep 0.1; done", u.path("waiting"), u.path("go"))
			u.writePrompts("true", "true", slow)
			p := u.start(u.batch()...)
			testenv.Eventually(t, "the files show the finished prompts", func() bool {
				_, waiting := os.Stat(u.path("waiting"))
				data, _ := os.ReadFile(u.path(rows))
				return waiting == nil && strings.Count(string(data), "\n") == 2
			})
			wantIn(t, u.start(u.batch()...).wantExit(t, 2).stderr.String(), "in use by another volley")
			testenv.Must(t, p.Process.Signal(signal))
			if p.wantExit(t, code); code == 130 {
				wantIn(t, p.stdout.String(), "2 rows", "1 prompt yet to finish")
			}
			u.write("go", "")
			u.ok(u.batch("--resume")...)
			wantSame(t, u.column(rows, "prompt_index"), "0 1 2")
			wantSame(t, u.server.Requests(), 6)
		})
	}
}

func TestHermesBatchRunsEachRowInItsImage(t *testing.T) {
	u := newHermesUser(t, obeys)
	u.env = append(u.env, "TERMINAL_ENV=", "TERMINAL_DOCKER_IMAGE="+testenv.Debian, "DOCKER_HOST="+testenv.Docker(t))
	u.write("prompts.jsonl", fmt.Sprintf(`{"prompt": %[1]q, "image": %[2]q, "cwd": "/srv/app"}
{"prompt": %[1]q, "docker_image": %[2]q}
{"prompt": %[1]q, "cwd": "/only/with/an/image"}`, "[ -e /etc/debian_version ] && printf debian || printf busybox; pwd", testenv.Busybox))
	u.ok(u.batch()...)
	results := u.column("data/r/trajectories.jsonl", "conversations.3.value")
	wantSame(t, regexp.MustCompile(`(debian|busybox)[/a-z]+`).FindAllString(results, -1), []string{"busybox/srv/app", "busybox/workspace", "debian/workspace"})
}

func TestHermesSWE(t *testing.T) {
	const done, rows = "pwd; echo MINI_SWE_AGENT_FINAL_OUTPUT", "swe-runner-test1.jsonl"
	u := newHermesUser(t, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		switch r.Prompt() {
		case "endless":
			return fakeapi.Run("true")
		case "fails":
			return fakeapi.Fail(400, `{"error":{"message":"never"}}`)
		}
		return obeys(ctx, r)
	})
	u.env = append(u.env, "DOCKER_HOST="+testenv.Docker(t))
	swe := func(flags ...string) []string {
		return u.command("swe", append(flags, "--env", "docker", "--image", testenv.Busybox, "--max-iterations", "2")...)
	}
	u.ok(swe("--task", done)...)
	_, row, _ := strings.Cut(u.steady(rows), `{"from": "human"`)
	wantSame(t, row, `, "value": "`+done+`"}, {"from": "gpt", "value": "<tool_call>\n{\"name\": \"terminal\", \"arguments\": {\"command\": \"`+done+`\"}}\n</tool_call>"}, `+
		`{"from": "tool", "value": "<tool_response>\n{\"tool_call_id\": \"call_0\", \"name\": \"terminal\", \"content\": {\"output\": \"/tmp\\nMINI_SWE_AGENT_FINAL_OUTPUT\\n\", \"exit_code\": 0}}\n</tool_response>"}], `+
		`"completed": true, "api_calls": 1, "metadata": {"model": "m", "env_type": "docker", "timestamp": TIME}}`+"\n")
	u.wantBought(done)

	u.write("tasks.txt", "true\n"+`{"task": "endless"}`+"\n"+`{"prompt": "`+done+`"}`+"\nfails\n{}\n")
	wantIn(t, u.start(swe("--prompts_file=tasks.txt")...).wantExit(t, 3).stdout.String(), "4 rows", "1 bad_prompt")
	u.wantBought("endless", "endless", "fails", "fails", "fails", "true", "true")
	wantSame(t, u.column(rows, "[completed,api_calls,error]"), `[true,2] [false,2] [true,1] [false,0,"bad request (HTTP 400): never"]`)
	u.ok("import", rows, "--out", "again")
	wantSame(t, len(u.records("again")), 3)

	u.ok(swe("--task", done, "--model", "other", "--output_file", rows)...)
	wantSame(t, u.column(rows, "metadata.model"), "other")
}

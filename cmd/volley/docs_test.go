package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

// The shell that runs a page. A server is started in the background, and awaited. Go's own commands are CI's to run.
const docsPrelude = `set -euo pipefail
go() { :; }
make() { :; }
volley() {
	case $1 in
	view | serve)
		[ "$BASH_SUBSHELL" = 0 ] || exec volley "$@" --listen "127.0.0.1:$PORT" # the page itself has put it there
		command volley "$@" --listen "127.0.0.1:$PORT" &
		curl -s -o /dev/null --retry 100 --retry-delay 1 --retry-connrefused "http://127.0.0.1:$PORT/health"
		[ "$1" = serve ] || { kill $!; wait $! || [ $? = 130 ]; } ;;
	*) command volley "$@" ;;
	esac
}
# ran NAME makes runs/NAME from the quickstart.
ran() { volley init quickstart; volley run quickstart.yaml --out "runs/$1" "${@:2}"; }
# job FILE writes a job of plain questions, for the model at $MODEL.
job() {
	mkdir -p "$(dirname "$1")"
	printf '{"id": "%s", "prompt": "Say 1229.", "answer": 1229, "subject": "a", "source": "b"}\n' HumanEval/7 TASK >"$1.jsonl"
	echo "{dataset: {path: $(basename "$1").jsonl}, model: {name: m, base_url: '$MODEL'}, scorers: [{kind: number}]}" >"$1"
}
`

// TestTheCommandsInTheDocs runs each page's shell blocks in order, as one script in an empty folder.
func TestTheCommandsInTheDocs(t *testing.T) {
	// What each page takes for granted: a script that comes first, and programs.
	given := map[string]struct{ script, programs string }{
		"README.md":     {programs: "curl"},
		"benchmarks.md": {"volley init harbor; mv harbor tasks", "docker"},
		"ci.md":         {script: "job evals/smoke.yaml"},
		"cluster.md":    {"job job.yaml; job nightly.yaml; for i in $(seq 15); do volley run job.yaml --shard $i/16; done; SLURM_ARRAY_TASK_ID=0", "temporal"},
		"compress.md":   {script: "ran pilot"},
		"hermes.md":     {`echo '{"prompt": "Say 1229."}' >prompts.jsonl; export TERMINAL_DOCKER_IMAGE=` + testenv.Debian, "docker"},
		"import.md":     {script: `echo '[{"task_id": 0, "trial": 0, "reward": 1, "info": {}, "traj": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}]' >gpt-4o-airline.json`},
		"learning.md":   {script: "volley init skills; volley init memory; volley run skills.yaml --out runs/first; volley run memory.yaml --out runs/second; job job.yaml"},
		"record.md":     {"ran quickstart", "zstd jq duckdb"},
		"reports.md": {script: `job smoke.yaml; volley run smoke.yaml; volley report runs/smoke --format baseline --out baseline.json
			job math.yaml; volley run math.yaml; job sweep.yaml; volley run sweep.yaml --set 'sweep.model.name=[qwen3-8b, qwen3-32b]'`},
		"rl.md":       {programs: "curl jq"},
		"scorers.md":  {script: "job gsm8k.yaml; volley run gsm8k.yaml; echo 'scorers: [{kind: exact}]' >stricter.yaml"},
		"sweeps.md":   {script: "job job.yaml"},
		"tokens.md":   {script: "job job.yaml"},
		"training.md": {script: `ran pilot; ran a; ran b; echo '{"prompt": "def has_close_elements(numbers):"}' >HumanEval.jsonl`},
		"viewer.md":   {"for run in quickstart before after smoke; do ran $run --limit 2; done; volley report runs/smoke --format baseline --out baseline.json", "curl openssl"},
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	blocks := regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	for _, page := range append(pages, "../../README.md") {
		written, err := os.ReadFile(page)
		testenv.Must(t, err)
		script := ""
		for _, block := range blocks.FindAllStringSubmatch(string(written), -1) {
			script += block[1]
		}
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			u, needs := newUser(t), given[filepath.Base(page)]
			for _, program := range strings.Fields(needs.programs) {
				if testenv.Program(t, program); program == "docker" {
					u.sandbox("docker")
				}
			}
			if !strings.Contains(needs.programs, "docker") {
				u.sandbox("namespace")
			}
			model, port, temporal := fakeModel(t, docsModel).URL, testenv.FreePort(t), testenv.FreePort(t)
			u.env = append(u.env, "MODEL="+model, "PORT="+port, "HOME="+u.dir)
			script = strings.NewReplacer(
				"http://localhost:8000/v1", model, "--base-url URL", "--base-url "+model, ":8400", ":"+port, "0.0.0.0:8300", "127.0.0.1:"+port,
				"localhost:7233", "127.0.0.1:"+temporal, "start-dev", "start-dev --headless --ip 127.0.0.1 --port "+temporal,
			).Replace(script)
			u.shell(fmt.Sprintf("%s%s\nset -x\n%s", docsPrelude, needs.script, script))
		})
	}
}

// docsModel reasons, runs one command if it can, and answers 1229.
func docsModel(_ context.Context, r fakeapi.Request) fakeapi.Reply {
	reply := fakeapi.Say("1229")
	if len(r.Tools) > 0 && r.Turn() == 0 {
		reply = fakeapi.Run("echo 1229")
	}
	reply.Reasoning = "A program can tell."
	return reply
}

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
)

func TestTheExamplesOfSkillsNotesSessionsAndTheWeb(t *testing.T) {
	searxng := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"results":[{"url":"https://a.test","title":"RFC 8878"}]}`)
	}))
	defer searxng.Close()
	for _, kind := range []string{"docker", "namespace", "local"} {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			for _, c := range [][3]string{
				{"skills", "commonest", "skill added: commonest-line"}, {"memory", "moved", "note added: memory"},
				{"sessions.earlier", "may", "rent paid"}, {"sessions", "june", "The ledger was in ROT13"}, {"web", "zstd", "RFC 8878"},
			} {
				u.ok("init", strings.TrimSuffix(c[0], ".earlier"))
				u.ok(append([]string{"run", c[0] + ".yaml", "--set", "agent.web.url=" + searxng.URL}, u.sandbox(kind)...)...)
				if wantIn(t, u.ok("show", "runs/"+c[0], c[1]).stdout.String(), c[2]); *u.summary("runs/" + c[0]).Variants[0].Mean != 1 {
					t.Errorf("%s did not pass", c[0])
				}
			}
		})
	}
}

func TestHarvestMergesWhatPassedForTheNextRun(t *testing.T) {
	const way = "Sort the file, count equal lines with uniq, sort again by that count in reverse, and take the first line of what is left"
	create := func(name, body string) fakeapi.Reply {
		return fakeapi.Call("skill_manage", `{"action":"create","name":"`+name+`","content":`+jsontext.String("---\nname: "+name+"\ndescription: D.\n---\n"+body)+"}")
	}
	note := func(content string) fakeapi.Reply {
		return fakeapi.Call("memory", `{"target":"memory","action":"add","content":"`+content+`"}`)
	}
	plays := map[string][]fakeapi.Reply{
		"0.9": {create("top", way+"."), note("The port is 80."), fakeapi.Call("skill_manage", `{"action":"write_file","name":"old","file_path":"run","file_content":"#!best"}`)},
		"0.8": {create("most", way+" over."), note("the port is 80"), fakeapi.Call("skill_manage", `{"action":"delete","name":"old"}`)},
		"0.7": {create("top", "Another way."), create("own", "Something else."), fakeapi.Call("memory", `{"target":"memory","action":"remove","old_text":"Wrong"}`)},
		"0.1": {create("bad", "Guess."), note("Guess.")},
	}
	server := fakeModel(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		if replies := plays[r.Prompt()]; r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return fakeapi.Say(r.Prompt())
	})
	u := newUser(t)
	u.write("rows.csv", "id,prompt\na,0.1\nb,0.7\nc,0.8\nd,0.9\n")
	u.write("from/old/SKILL.md", "---\nname: old\ndescription: D.\n---\n")
	u.write("from/MEMORY.md", "Wrong.\n§\nRight.")
	u.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.csv}, model: {name: m, base_url: %q}, scorers: [{kind: expr, expr: float(output)}], pass_threshold: 0.5,
		agent: {toolsets: [skills, memory], skills: {dir: from}, memory: {dir: from, max_chars: 40}}}`, server.URL))
	u.ok("run", "job.yaml")
	wantIn(t, u.ok("harvest", "runs/job", "runs/job", "--out", "next").stdout.String(),
		"from 3 of 4", "skills  0 kept, 2 added, 1 changed, 0 removed; 2 duplicates merged", "notes   1 kept, 1 added, 0 changed, 1 removed; 1 duplicate merged")
	if got := u.read("next/memory/MEMORY.md") + u.read("next/skills/old/run"); got != "Right.\n§\nThe port is 80.\n#!best" || !strings.Contains(u.read("next/skills/top/SKILL.md"), way) {
		t.Errorf("got %q", got)
	}
	wantIn(t, u.ok("run", "job.yaml", "--out", "second", "--dry-run", "--set", "agent.skills.dir=next/skills", "--set", "agent.memory.dir=next/memory").stdout.String(), `- old: D.\n- own: D.\n- top: D.`, "The port is 80.")
	wantIn(t, u.ok("harvest", "runs/job", "--out", "few", "--max-skills", "1").stdout.String(), "1 added, 1 changed, 0 removed; 2 duplicates merged, no room for 1")
	wantIn(t, u.ok("harvest", "runs/job", "--out", "old", "--max-skills", "0").stdout.String(), "0 added, 1 changed")

	wantIn(t, u.start("harvest", "runs/job", "--out", "from").wantExit(t, 2).stderr.String(), "replaces nothing")
	wantIn(t, u.start("harvest", "runs/job", "--out", "none", "--where", "reward > 1").wantExit(t, 2).stderr.String(), "none was chosen")
	if _, err := os.Stat(u.path("none")); err == nil || u.read("from/MEMORY.md") != "Wrong.\n§\nRight." {
		t.Error("a refused harvest wrote something")
	}
}

func TestHermesHasTheWebOnceASearchServiceIsNamed(t *testing.T) {
	u := newHermesUser(t, func(context.Context, fakeapi.Request) fakeapi.Reply {
		return fakeapi.Say("<think>Easy.</think>Done.")
	})
	u.writePrompts("p")
	wantIn(t, u.ok(u.batch("--distribution=minimal", "--run_name=bare")...).stderr.String(), "left out of the draw: web (no search service")
	u.env = append(u.env, "SEARXNG_URL="+u.server.URL)
	u.ok(u.batch("--distribution=minimal")...)
	wantIn(t, u.read("data/r/trajectories.jsonl"), `"toolsets_used": ["web"]`, `"web_extract": {"count": 0`)
}

package serve

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
)

func TestACommandAgentGivesRows(t *testing.T) {
	testenv.Program(t, "python3")
	agent, err := os.ReadFile("../testdata/own_agent.py")
	testenv.Must(t, err)
	f := prepare(t, `
dataset: {files: {agent.py: "{{ agent }}"}}
agent: {kind: command, run: "python3 agent.py {{ prompt }}"}
sandbox: {kind: local}
scorers: [{kind: command, run: test -e made}]`, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		if !strings.Contains(string(r.Body), `"temperature":0.25`) {
			t.Errorf("the request's sampling is not in %s", r.Body)
		}
		if r.Turn() > 0 {
			return fakeapi.Say("done")
		}
		return fakeapi.Run([]string{"touch made", "true"}[r.Seed%2])
	})
	testenv.WriteFiles(t, f.dir, map[string]string{"rows.jsonl": `{"id":"t","prompt":"p","agent":` + jsontext.String(string(agent)) + "}"})
	f.options.Warm, f.options.AllowLocal = 1, true
	g := f.start().group(`{"task_id":"t","samples":2,"sampling":{"temperature":0.25},"policy_version":7}`)
	if g.brief() != "done [1 0] [0.5 -0.5]" || g.Stats.Turns != 4 || *g.PolicyVersion != 7 || g.Episodes[0].Command == nil {
		t.Errorf("got %s, %+v", g.brief(), g.Stats)
	}
	f.refused(http.StatusConflict, "own loop", "POST /v1/episodes/"+g.EpisodeIDs[0]+"/messages", `{"content":"hurry"}`)
	f.refused(http.StatusConflict, "own loop", "GET /ws", "")
}

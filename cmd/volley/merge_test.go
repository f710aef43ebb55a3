package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

func TestMerge(t *testing.T) {
	var broken atomic.Bool
	model := fakeModel(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		if broken.Load() && r.Prompt() == "7" {
			return fakeapi.Fail(400, `{"error": {"message": "not now"}}`)
		}
		return fakeapi.Say("done")
	})
	s := &site{user: newUser(t)}
	s.write("rows.jsonl", manyRows(20))
	s.write("job.yaml", fmt.Sprintf(`{dataset: {path: rows.jsonl}, agent: {toolsets: []}, model: {name: m, base_url: %q}, attempts: 1, max_errors: 1, scorers: [{kind: exact}]}`, model.URL))
	broken.Store(true)
	for i := range 3 {
		s.ok("run", "job.yaml", "--shard", fmt.Sprint(i, "/3"), "--out", fmt.Sprint(i), "--concurrency", fmt.Sprint(i+1))
	}
	broken.Store(false)
	s.ok("run", "job.yaml", "--shard", "2/3", "--out", "other", "--model", "another")
	s.ok("run", "job.yaml", "--out", "whole")
	for shards, want := range map[string]string{
		"0":             "run and name 1/3, 2/3",
		"0 1 other":     "model.name",
		"0 1 1 2":       "are both shard 1/3",
		"0 whole":       "whole is no shard",
		"0 1 2 --out 1": "names one of the shards",
	} {
		wantIn(t, s.start(append([]string{"merge"}, strings.Fields(shards)...)...).wantExit(t, 2).stderr.String(), want)
	}
	wantIn(t, s.ok("merge", "2", "0", "1").stderr.String(), "volley show runs/job")
	if got := s.summary("runs/job"); got.Planned != 20 || got.Finished != 19 || got.Errors != 1 {
		t.Errorf("%s", got.JSON())
	}
	before := model.Requests()
	s.ok("run", "job.yaml")
	if s.wantOnce("runs/job", 20); model.Requests() != before+1 {
		t.Errorf("%d calls for the one episode that was left", model.Requests()-before)
	}
}

func TestNotify(t *testing.T) {
	hook, posts := webhook(t)
	u := newUser(t)
	u.ok("init", "quickstart")
	command := []string{"run", "quickstart.yaml", "--sandbox", "local", "--out", "run", "--set", "notify=${HOOK}", "--set", "name=<!channel> @everyone"}
	wantIn(t, u.start(command...).wantExit(t, 2).stderr.String(), "notify must be a URL")
	u.env = []string{"HOOK=" + hook}
	u.ok(command...)
	var post struct {
		Text, Content string
		Mentions      json.RawMessage `json:"allowed_mentions"`
		Summary       struct{ Finished int }
	}
	testenv.Must(t, json.Unmarshal([]byte(<-posts), &post))
	wantIn(t, post.Text, "&lt;!channel&gt;", fmt.Sprintf("%d of %[1]d episodes finished", post.Summary.Finished))
	if string(post.Mentions) != `{"parse":[]}` || post.Content == "" || strings.Contains(u.read("run/job.yaml"), "secret-path") {
		t.Errorf("got %+v", post)
	}

	u.env = []string{"HOOK=" + testenv.DeadURL() + "/secret-path"}
	if said := u.ok(command...).stderr.String(); !strings.Contains(said, "the webhook cannot be reached") || strings.Contains(said, "secret-path") {
		t.Errorf("got %s", said)
	}
}

package relay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

// sandboxWith starts a local sandbox whose PATH has the usual utilities, and these programs.
func sandboxWith(t *testing.T, programs ...string) *env.Sandbox {
	t.Helper()
	bin := t.TempDir()
	for _, name := range append(strings.Fields("sh bash cat head tail mkdir mkfifo rm mv sleep wc"), programs...) {
		path := "/usr/bin/" + name // before a version manager's stand-in, which needs the whole PATH
		if _, err := os.Stat(path); err != nil {
			path = testenv.Program(t, name)
		}
		testenv.Must(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	sandbox, err := env.Start(t.Context(), local.Backend{}, env.Spec{Name: bin, Env: []string{"PATH=" + bin}})
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, sandbox.Close()) })
	return sandbox
}

// episode is a run of an agent whose command only waits. The test makes its calls, over the loopback that they share.
type episode struct {
	t        *testing.T
	url, key string
	dir      string
	client   *http.Client
	record   *trajectory.Record
	done     chan struct{}
	err      error
}

func begin(t *testing.T, a Agent, listener string) *episode {
	t.Helper()
	return beginWith(t, a, listener, (*Agent).Run)
}

func beginWith(t *testing.T, a Agent, listener string, run func(*Agent, context.Context, *env.Sandbox, *trajectory.Record) error) *episode {
	t.Helper()
	sandbox := sandboxWith(t, listener)
	e := &episode{t: t, dir: sandbox.Dir(), record: &trajectory.Record{}, done: make(chan struct{}), client: &http.Client{Transport: &http.Transport{}}}
	a.ModelName, a.SharedNetwork = "the-model", true
	a.Script = `echo "$OPENAI_BASE_URL $OPENAI_API_KEY" >new; mv new relay; until [ -e end ]; do sleep 0.02; done`
	go func() {
		defer close(e.done)
		e.err = run(&a, t.Context(), sandbox, e.record)
	}()
	t.Cleanup(func() { <-e.done; e.client.CloseIdleConnections() })
	testenv.Eventually(t, "the command has started", func() bool {
		said, err := os.ReadFile(filepath.Join(e.dir, "relay"))
		e.url, e.key, _ = strings.Cut(strings.TrimSpace(string(said)), " ")
		return err == nil
	})
	return e
}

// end lets the command exit with 0.
func (e *episode) end() *trajectory.Record {
	e.t.Helper()
	testenv.WriteFiles(e.t, e.dir, map[string]string{"end": ""})
	<-e.done
	testenv.Must(e.t, e.err)
	return e.record
}

// send returns a status of 0 if no answer came.
func (e *episode) send(method, path, body string) (status int, answer string) {
	request, _ := http.NewRequestWithContext(e.t.Context(), method, e.url+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+e.key)
	response, err := e.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func (e *episode) ask(messages ...trajectory.Message) (status int, answer string) {
	return e.send("POST", "/chat/completions", `{"messages":`+jsontext.String(messages)+"}")
}

func system(s string) trajectory.Message {
	return trajectory.Message{Role: trajectory.RoleSystem, Content: s}
}
func user(s string) trajectory.Message {
	return trajectory.Message{Role: trajectory.RoleUser, Content: s}
}
func says(s string) trajectory.Message {
	return trajectory.Message{Role: trajectory.RoleAssistant, Content: s}
}

// parrot answers "re " and the last message, with reasoning and a signature, and keeps its requests.
type parrot struct {
	mu       sync.Mutex
	requests []model.Request
	before   func(model.Request) error
	seconds  float64
}

func (p *parrot) Generate(_ context.Context, request model.Request) (model.Reply, error) {
	if p.before != nil {
		if err := p.before(request); err != nil {
			return model.Reply{}, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	reply := model.Reply{
		Message: says("re " + request.Messages[len(request.Messages)-1].Content), Finish: model.FinishStop, Seconds: p.seconds,
		Usage: trajectory.Usage{InputTokens: 10, OutputTokens: 5, CostUSD: new(0.5)},
	}
	reply.Message.Reasoning, reply.Message.Native = fmt.Sprint("thought ", len(p.requests)), &trajectory.Native{Items: []byte(`["signed"]`)}
	if len(request.Tools) > 0 {
		reply.Message.ToolCalls = []trajectory.ToolCall{trajectory.NewToolCall("", request.Tools[0].Function.Name, `{"b": 1, "a": "é"}`)}
		reply.Finish = model.FinishToolCalls
	}
	return reply, nil
}

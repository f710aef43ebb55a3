package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/volley/volley/env/namespace"
	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/runner"
)

func TestMain(m *testing.M) {
	namespace.Main()
	testenv.Main(m)
}

var described = sync.OnceValues(func() (routers.Router, error) {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		return nil, err
	}
	doc.Servers = nil
	return legacy.NewRouter(doc) // which validates the file
})

// fixture is a service with three tasks, t0 to t2, whose target is "yes".
type fixture struct {
	t       *testing.T
	dir     string
	model   *fakeapi.Server
	options Options

	url  string
	stop func() *runner.Summary
}

const questions = "agent: {toolsets: []}\nscorers: [{kind: exact}]\n"

func prepare(t *testing.T, job string, answer func(context.Context, fakeapi.Request) fakeapi.Reply) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), model: fakeapi.Start(answer)}
	t.Cleanup(f.model.Close)
	var rows string
	for i := range 3 {
		rows += fmt.Sprintf(`{"id":"t%d","prompt":"p%[1]d","target":"yes"}`+"\n", i)
	}
	testenv.WriteFiles(t, f.dir, map[string]string{"rows.jsonl": rows, "job.yaml": job})
	return f
}

func (f *fixture) start(settings ...string) *fixture {
	f.t.Helper()
	var overrides []runner.Override
	for _, setting := range append([]string{
		"dataset.path=" + filepath.Join(f.dir, "rows.jsonl"), "model.name=m", "model.base_url=" + f.model.URL, "model.tokens=true", "model.seed=0", "model.backoff=1ms",
	}, settings...) {
		key, value, _ := strings.Cut(setting, "=")
		overrides = append(overrides, runner.Override{Key: key, Value: value})
	}
	job, err := runner.LoadJob(filepath.Join(f.dir, "job.yaml"), overrides...)
	testenv.Must(f.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	f.t.Cleanup(cancel)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(f.t, err)
	var summary *runner.Summary
	options, ready, served := f.options, make(chan struct{}), make(chan struct{})
	options.Out, options.Ready = filepath.Join(f.dir, "run"), func(int) { close(ready) }
	go func() {
		defer close(served)
		summary, err = Serve(ctx, job, listener, options)
	}()
	select {
	case <-ready:
	case <-served:
		f.t.Fatal(err)
	}
	f.url, f.stop = "http://"+listener.Addr().String(), sync.OnceValue(func() *runner.Summary {
		http.DefaultClient.CloseIdleConnections()
		cancel()
		if <-served; !errors.Is(err, context.Canceled) {
			f.t.Error(err)
		}
		return summary
	})
	stop := f.stop
	f.t.Cleanup(func() { stop() })
	return f
}

func (f *fixture) request(ctx context.Context, route, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, f.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return http.DefaultClient.Do(request)
}

// try holds each answer to the OpenAPI file. It may be called from any goroutine.
func (f *fixture) try(route, body string, headers ...string) (int, []byte) {
	f.t.Helper()
	response, err := f.request(f.t.Context(), route, body, headers...)
	if err != nil {
		f.t.Error(err)
		return 0, nil
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	router, err := described()
	var found *routers.Route
	if err == nil {
		found, _, err = router.FindRoute(response.Request)
	}
	if err == nil {
		err = openapi3filter.ValidateResponse(f.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: response.Request, Route: found},
			Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(data)),
		})
	}
	if err != nil {
		f.t.Errorf("%s is not as described: %.500v", route, err)
	}
	return response.StatusCode, data
}

func ask[T any](f *fixture, want int, route, body string, headers ...string) (answer T) {
	f.t.Helper()
	status, data := f.try(route, body, headers...)
	if status != want || json.Unmarshal(data, &answer) != nil {
		f.t.Fatalf("%s %.200s: got %d, want %d: %.500s", route, body, status, want, data)
	}
	return answer
}

func (f *fixture) group(body string, headers ...string) result {
	f.t.Helper()
	return ask[result](f, http.StatusOK, "POST /v1/groups", body, headers...)
}

func (f *fixture) submit(taskID string, samples int) result {
	f.t.Helper()
	return ask[result](f, http.StatusAccepted, "POST /v1/groups", fmt.Sprintf(`{"task_id":%q,"samples":%d,"async":true}`, taskID, samples))
}

func (f *fixture) poll(id string) result {
	f.t.Helper()
	return ask[result](f, http.StatusOK, "GET /v1/groups/"+id+"?wait=120", "")
}

func (f *fixture) until(what string, done func(status) bool) {
	f.t.Helper()
	testenv.Eventually(f.t, what, func() bool { return done(ask[status](f, http.StatusOK, "GET /v1/status", "")) })
}

// alternating is right in the even samples.
func alternating(_ context.Context, r fakeapi.Request) fakeapi.Reply {
	return fakeapi.Say([]string{"yes", "no"}[r.Seed%2])
}

// held answers as next does, once for each value that is sent on the channel, or always once that is closed.
func held(next func(context.Context, fakeapi.Request) fakeapi.Reply) (chan struct{}, func(context.Context, fakeapi.Request) fakeapi.Reply) {
	release := make(chan struct{})
	return release, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return next(ctx, r)
	}
}

func (r result) brief() string {
	var rewards, advantages []any
	for _, reward := range r.Rewards {
		if rewards = append(rewards, nil); reward != nil {
			rewards[len(rewards)-1] = *reward
		}
	}
	for _, row := range r.Rows {
		advantages = append(advantages, row.Advantage)
	}
	return fmt.Sprint(r.Status, " ", rewards, advantages)
}

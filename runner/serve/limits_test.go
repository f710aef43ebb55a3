package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/runner"
)

// unserved returns a server that has no listener.
func unserved(t *testing.T) *server {
	job := runner.NewJob()
	job.Name, job.Agent.Toolsets = "job", []string{}
	opened, err := runner.Parts(runner.Options{Out: t.TempDir()}).Service(t.Context(), job, 0, nil)
	testenv.Must(t, err)
	t.Cleanup(func() { _, _ = opened.Close() })
	s, err := newServer(t.Context(), opened, Options{})
	testenv.Must(t, err)
	return s
}

// spaces never ends.
type spaces struct{ read int }

func (s *spaces) Read(p []byte) (int, error) {
	s.read += copy(p, strings.Repeat(" ", len(p)))
	return len(p), nil
}

func TestALongBodyIsNotHeld(t *testing.T) {
	for length, most := range map[int64]int{maxBody + 1: 0, -1: maxBody + 1} {
		body, w := &spaces{}, httptest.NewRecorder()
		r := httptest.NewRequest(http.MethodPost, "http://localhost/v1/groups", body)
		r.ContentLength = length
		if unserved(t).routes().ServeHTTP(w, r); w.Code != http.StatusRequestEntityTooLarge || body.read > most {
			t.Errorf("with the length %d: status %d after %d bytes", length, w.Code, body.read)
		}
	}
}

func TestAnEpisodeTakesOnlySoManyMessages(t *testing.T) {
	b := &inbox{keys: map[string]bool{}}
	testenv.Must(t, b.put(strings.Repeat("x", maxBody), ""))
	if err := b.put("x", ""); err == nil || len(b.messages) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestALongFrameEndsItsSession(t *testing.T) {
	_, conn := prepare(t, questions, alternating).start().connect()
	_ = conn.Write(t.Context(), websocket.MessageText, make([]byte, maxBody+1)) // the service may hang up first
	if _, reply, err := conn.Read(t.Context()); err == nil {
		t.Errorf("got %.200s", reply)
	}
}

func TestOnlyTheLatestGroupsAreRemembered(t *testing.T) {
	s := unserved(t)
	for i := range maxEnded + 1 {
		g := &group{id: fmt.Sprint(i), key: fmt.Sprint(i), ended: make(chan struct{})}
		s.groups[g.id], s.keys[g.key] = g, g
		s.end(g, nil)
	}
	if len(s.groups) != maxEnded || len(s.keys) != maxEnded || len(s.ended) != maxEnded || s.groups["0"] != nil {
		t.Errorf("it has %d groups, %d keys and %d results", len(s.groups), len(s.keys), len(s.ended))
	}
}

// pipes is a listener in memory, which a bubble's clock does not wait for.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, io.EOF
}

func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	p <- theirs
	return ours, nil
}

func TestASilentSessionIsClosed(t *testing.T) {
	opened := unserved(t).service
	synctest.Test(t, func(t *testing.T) {
		s, err := newServer(t.Context(), opened, Options{})
		testenv.Must(t, err)
		listener := make(pipes)
		go s.serve(listener) //nolint:errcheck // it ends with the test
		client, start := &http.Client{Transport: &http.Transport{DialContext: listener.dial}}, time.Now()
		conn, _, err := websocket.Dial(t.Context(), "http://localhost/ws", &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // the library does
		testenv.Must(t, err)
		if _, _, err := conn.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusPolicyViolation || time.Since(start).Round(time.Minute) != idleLimit {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestBadOptionsLeaveNoFolder(t *testing.T) {
	listener, out := make(pipes), filepath.Join(t.TempDir(), "run")
	_, err := Serve(t.Context(), runner.NewJob(), listener, Options{Options: runner.Options{Out: out}, Queue: -1})
	if _, statErr := os.Stat(out); err == nil || !strings.Contains(err.Error(), "--queue") || statErr == nil {
		t.Errorf("got %v, and of the folder %v", err, statErr)
	}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{`{"task_id":-1e3,"samples":2,"sampling":{"seed":1}}`, `{"task":{"prompt":"p"},"async":true}`, `{"task_id":"t"}}`, `{} ]`, " "} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if err := decodeStrictly(body, &groupRequest{}); err == nil && !json.Valid(body) && strings.TrimSpace(string(body)) != "" {
			t.Errorf("it took %q", body)
		}
	})
}

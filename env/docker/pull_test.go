package docker

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/docker/cli/cli/config"

	"github.com/volley/volley/internal/testenv"
)

// fakeEngine has no image until one is pulled. The test engine cannot reach a registry.
type fakeEngine struct {
	pulls  atomic.Int32
	pulled sync.Map
	auth   atomic.Value
}

func (f *fakeEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Api-Version", "1.41")
	w.Header().Set("Content-Type", "application/json")
	name := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/v1.41/images/"), "/json")
	switch _, have := f.pulled.Load(name); {
	case r.URL.Path == "/_ping":
	case name == "create":
		f.pulls.Add(1)
		f.auth.Store(r.Header.Get("X-Registry-Auth"))
		fmt.Fprintln(w, `{"status":"Downloading","id":"a","progressDetail":{"current":5,"total":10}}`)
		fmt.Fprintln(w, `{"status":"Downloading","id":"b","progressDetail":{"current":1,"total":20}}`)
		if r.FormValue("tag") == "broken" {
			fmt.Fprintln(w, `{"error":"unexpected EOF"}`)
			return
		}
		fmt.Fprintln(w, `{"status":"Download complete","id":"a"}{"status":"Download complete","id":"b"}`)
		f.pulled.Store(r.FormValue("fromImage")+":"+r.FormValue("tag"), true)
	case have:
		fmt.Fprint(w, `{"Id":"sha256:abc"}`)
	default:
		http.Error(w, `{"message":"No such image"}`, http.StatusNotFound)
	}
}

func TestImageIsPulledOnce(t *testing.T) {
	defer config.SetDir(config.Dir())
	config.SetDir(t.TempDir())
	login := base64.StdEncoding.EncodeToString([]byte("me:hunter2"))
	testenv.Must(t, os.WriteFile(config.Dir()+"/config.json", []byte(`{"auths":{"images.example":{"auth":"`+login+`"}}}`), 0o600))
	fake := &fakeEngine{}
	server := httptest.NewServer(fake)
	defer server.Close()
	var progress string
	e, err := Connect(t.Context(), Options{
		Host:     "tcp://" + server.Listener.Addr().String(),
		Progress: func(_ string, done, total int64) { progress = fmt.Sprint(done, "/", total) },
	})
	testenv.Must(t, err)
	defer e.Close()

	var waiting sync.WaitGroup
	for range 50 {
		waiting.Go(func() {
			if id, err := e.Image(t.Context(), "images.example/a:1"); id != "sha256:abc" {
				t.Errorf("got %q, %v", id, err)
			}
		})
	}
	waiting.Wait()
	sent := func() string {
		auth, _ := base64.URLEncoding.DecodeString(fmt.Sprint(fake.auth.Load()))
		return string(auth)
	}
	if fake.pulls.Load() != 1 || progress != "30/30" || !strings.Contains(sent(), "hunter2") {
		t.Errorf("%d pulls, progress %s, login %s", fake.pulls.Load(), progress, sent())
	}

	if _, err = e.Image(t.Context(), "other.example/a:broken"); err == nil || !strings.Contains(err.Error(), "unexpected EOF") {
		t.Errorf("a pull that fails half way: got %v", err)
	}
	if strings.Contains(sent(), "hunter2") {
		t.Error("one registry's login went to another")
	}
}

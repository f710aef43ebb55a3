package web

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
)

const public = "93.184.215.14"

// world is a client whose resolver and dialer are fakes. Whatever it dials, it reaches the test's own server.
type world struct {
	*Client
	t       *testing.T
	mu      sync.Mutex
	dialled []string
}

func newWorld(t *testing.T, config Config, handler http.HandlerFunc) *world {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	if config.URL, config.Backoff = server.URL, time.Millisecond; config.Service == "" {
		config.Service = SearXNG
	}
	client, err := New(config, false)
	testenv.Must(t, err)
	t.Cleanup(client.Close)
	w := &world{Client: client, t: t}
	var lookUps atomic.Int32
	client.guard.lookUp = func(_ context.Context, _, host string) (found []netip.Addr, _ error) {
		known := map[string]string{"site.test": public, "inner.test": "10.1.2.3", "mixed.test": "127.0.0.1 " + public, "fickle.test": public}
		if host == "fickle.test" && lookUps.Add(1) > 1 {
			known[host] = "127.0.0.1"
		}
		for address := range strings.FieldsSeq(known[host]) {
			found = append(found, netip.MustParseAddr(address))
		}
		if found == nil {
			return nil, &net.DNSError{Name: host, IsNotFound: true}
		}
		return found, nil
	}
	client.guard.dial = func(ctx context.Context, _, address string) (net.Conn, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dialled = append(w.dialled, address)
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	return w
}

func (w *world) extract(address string, offset int) page {
	w.t.Helper()
	got, err := w.Extract(1000).Call(w.t.Context(), json.RawMessage(jsontext.String(extractArguments{[]string{address}, offset})))
	var result extractResult
	testenv.Must(w.t, errors.Join(err, json.Unmarshal([]byte(got), &result)))
	return result.Results[0]
}

func site(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/go":
		http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
	case "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case "/article":
		w.Header().Set("Content-Type", "text/html; charset=iso-8859-1")
		fmt.Fprint(w, "<title>Caf\xe9</title><nav>Menu</nav><main><h1>One &amp; two</h1><script>x()</script><p hidden>no</p><p>See <a href=more>this</a>.<pre>a\n  b</pre></main><footer>End")
	case "/deep":
		fmt.Fprint(w, strings.Repeat("<div>", 100_000))
	case "/unclosed":
		fmt.Fprint(w, "<html><div>")
		for i := range 400 {
			fmt.Fprintf(w, "<b id=%d>", i)
		}
		fmt.Fprint(w, "</div>", strings.Repeat("<p>x", 1000))
	case "/pdf":
		fmt.Fprint(w, "%PDF-1.7")
	case "/endless":
		w.Header().Set("Content-Encoding", "gzip")
		for packer, err := gzip.NewWriter(w), error(nil); err == nil && r.Context().Err() == nil; {
			_, err = io.WriteString(packer, strings.Repeat("a", 1<<16))
		}
	case "/hang":
		<-r.Context().Done()
	case "/":
		fmt.Fprint(w, "hello")
	default:
		http.NotFound(w, r)
	}
}

func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	w := newWorld(t, Config{}, site)
	for host := range strings.FieldsSeq(`127.0.0.1 127.9.9.9:81 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.9 100.64.0.1 198.18.0.1 224.0.0.1
		255.255.255.255 [::] [::1] [fe80::1%25eth0] [fd00::1] [fec0::1] [ff02::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::a00:1] [64:ff9b:1::1] [2002:a00:1::] [2001::1] inner.test`) {
		for _, address := range []string{"http://" + host, "https://site.test@" + host, "http://site.test/go?http://" + host} {
			if got := w.extract(address, 0); got.Error != errPrivate.Error() {
				t.Errorf("%s: got %+v", address, got)
			}
		}
	}
	for _, address := range []string{"http://mixed.test", "http://fickle.test"} {
		if w.extract(address, 0).Content != "hello" {
			t.Errorf("%s was not read", address)
		}
	}
	if got := w.extract("http://fickle.test:81", 0); got.Error != errPrivate.Error() || !slices.Equal(slices.Compact(w.dialled), []string{public + ":80"}) {
		t.Errorf("got %+v, and dialled %q", got, w.dialled)
	}
	if w.pages.Transport.(*http.Transport).Proxy != nil {
		t.Error("a proxy would dial in the guard's place")
	}

	w = newWorld(t, Config{Allow: []string{"Inner.test", "192.168.0.0/24", "::1"}}, site)
	for host, want := range map[string]bool{"inner.test": true, "10.1.2.3": false, "192.168.0.7": true, "192.168.1.7": false, "[::1]": true, "[2606:4700::1]": true, "[64:ff9b::5db8:d70e]": true} {
		if got := w.extract("http://"+host, 0); (got.Content == "hello") != want {
			t.Errorf("%s: got %+v", host, got)
		}
	}
}

func TestPagesBecomeBoundedText(t *testing.T) {
	w := newWorld(t, Config{}, site)
	if got := w.extract("http://site.test/go?/article", 0); got.Title != "Café" || got.Content != "One & two\n\nSee this (http://site.test/more).\n\na\n  b" {
		t.Errorf("got %+v", got)
	}
	if first, last := w.extract("http://site.test/endless", 0), w.extract("http://site.test/endless", maxPage-1); first.NextOffset != 1000 || last.Content != "a\n[... only the first 2 MiB were read ...]" {
		t.Errorf("got %d and %+v", first.NextOffset, last)
	}
	for address, want := range map[string]string{
		"http://site.test/absent": "404", "http://site.test/pdf": "application/pdf", "http://site.test/loop": "redirects", "http://site.test/deep": "could not be read",
		"http://other.test": "not found", "file:///a": "only http", "http://site.test/go?ftp://site.test": "only http", "https://site.test": "connection failed",
	} {
		if got := w.extract(address, 0); !strings.Contains(got.Error, want) {
			t.Errorf("%s: got %+v", address, got)
		}
	}
	if n := testing.AllocsPerRun(1, func() { w.extract("http://site.test/unclosed", 0) }); n > 50_000 {
		t.Errorf("unclosed tags made %v allocations", n)
	}
	if got := newWorld(t, Config{Timeout: 50 * time.Millisecond}, site).extract("http://site.test/hang", 0); got.Error != "the page took too long" {
		t.Errorf("got %+v", got)
	}
}

func TestSearchServices(t *testing.T) {
	const (
		key      = "a-key-for-the-test"
		searxng  = `200 {"query":"q","results":[{"url":"https://a.test","title":"A & B","content":"Text","engine":"e"},{"url":"https://b.test"}],"unresponsive_engines":[["x","timeout"]]}`
		brave    = `200 {"type":"search","web":{"type":"search","results":[{"url":"https://a.test","title":"A &amp; B","description":"Text"}]}}`
		stricken = `200 {"results":[],"unresponsive_engines":[["x","CAPTCHA"]]}`
		found    = `{"success":true,"data":{"web":[{"url":"https://a.test","title":"A & B","description":"Text"}]}}`
		nothing  = `{"success":true,"data":{"web":[]}}`
	)
	t.Setenv("BRAVE_API_KEY", key)
	for _, c := range []struct {
		service, want string
		answers       []string
	}{
		{SearXNG, found, []string{"502 ", "200 <html>", searxng}},
		{SearXNG, nothing, []string{`200 {"results":[],"unresponsive_engines":[]}`}},
		{SearXNG, nothing, []string{stricken, searxng, stricken}},
		{SearXNG, nothing, []string{"302 ", searxng, "302 "}},
		{SearXNG, found, []string{stricken, searxng, searxng}},
		{SearXNG, "after 3 tries, it gave no results, and these engines failed", slices.Repeat([]string{stricken}, 6)},
		{SearXNG, "refuses (HTTP 403): add json", []string{"403 "}},
		{Brave, found, []string{`429 {"error":{"code":"RATE_LIMITED"}}`, brave}},
		{Brave, nothing, []string{`200 {"type":"search"}`}},
		{Brave, "quota", []string{`429 {"error":{"code":"QUOTA_LIMITED"}}`}},
		{Brave, "check the key", []string{`422 {"error":{"code":"SUBSCRIPTION_TOKEN_INVALID"}}`}},
		{Brave, "HTTP 500 [REDACTED]", slices.Repeat([]string{`500 {"error":{"code":"` + key + `"}}`}, 3)},
	} {
		var asked atomic.Int32
		w := newWorld(t, Config{Service: c.service, Tries: 3, Results: 1}, func(w http.ResponseWriter, r *http.Request) {
			shape := fmt.Sprint(r.URL.Path, " ", r.FormValue("format"), r.Header.Get("X-Subscription-Token"))
			if q := r.FormValue("q"); q != "a&b=c" && q != controlQuery || shape != map[string]string{SearXNG: "/search json", Brave: "/web/search " + key}[c.service] {
				t.Errorf("asked %s", r.URL)
			}
			var status int
			answer := c.answers[min(int(asked.Add(1)), len(c.answers))-1]
			_, _ = fmt.Sscan(answer, &status)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, answer[4:])
		})
		got, err := w.Search().Call(t.Context(), json.RawMessage(`{"query":"a&b=c"}`))
		if !strings.Contains(fmt.Sprint(got, err), c.want) || (err == nil) != (c.want[0] == '{') || int(asked.Load()) != len(c.answers) {
			t.Errorf("%q: got %s, %v after %d requests", c.answers, got, err, asked.Load())
		}
	}
}

func TestCallsBeyondTheLimitsAskNobody(t *testing.T) {
	w := newWorld(t, Config{}, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked %s", r.URL) })
	for _, c := range []struct {
		tool      agent.Tool
		arguments any
		want      string
	}{
		{w.Search(), searchArguments{strings.Repeat("a ", 51)}, "1 to 50 words"},
		{w.Search(), searchArguments{strings.Repeat("é", 401)}, "at most 400 characters"},
		{w.Extract(1000), extractArguments{URLs: slices.Repeat([]string{"http://site.test"}, 6)}, "1 to 5 urls"},
		{w.Extract(1000), extractArguments{[]string{"http://site.test"}, -1}, "offset must be at least 0"},
	} {
		if got, err := c.tool.Call(t.Context(), json.RawMessage(jsontext.String(c.arguments))); err != nil || !strings.Contains(got, c.want) {
			t.Errorf("got %s, %v; want %q", got, err, c.want)
		}
	}
	if _, err := New(Config{Service: SearXNG, URL: w.config.URL, Results: 21}, false); err == nil || !strings.Contains(err.Error(), "1 to 20") {
		t.Errorf("got %v", err)
	}
}

func FuzzPages(f *testing.F) {
	f.Add("<title>Caf\xe9</title><nav><main>x</main></nav><p hidden><a href=//b.test>b", "text/html; charset=iso-8859-1")
	f.Add("\xff\xfea\x00", "")
	base := &url.URL{Scheme: "http", Host: "site.test"}
	f.Fuzz(func(t *testing.T, body, contentType string) {
		title, content, _ := textOf(body, contentType, base)
		if !utf8.ValidString(content) || strings.ContainsRune(content, 0) || strings.Contains(title, "\n") || len(content) > 20*len(body) {
			t.Errorf("got %q and %q", title, content)
		}
	})
}

package httpguard

import (
	"net"
	"net/http"
	"strings"
	"testing"
)

func FuzzForeign(f *testing.F) {
	f.Add("localhost:8400", "http://localhost:8400")
	f.Add("[::1]:8400", "")
	f.Add("127.0.0.1.example:8400", "")
	f.Add("127.0.0.1:8400", "http://127.0.0.1:8400.example")
	f.Fuzz(func(t *testing.T, host, origin string) {
		if (Guard{}).Foreign(&http.Request{Host: host, Header: http.Header{"Origin": {origin}}}) != "" {
			return
		}
		name := host
		if at := strings.LastIndexByte(host, ':'); at >= 0 && strings.Trim(host[at+1:], "0123456789") == "" {
			name = host[:at]
		}
		name, _, _ = strings.Cut(strings.Trim(name, "[]"), "%")
		if !strings.EqualFold(name, "localhost") && !net.ParseIP(name).IsLoopback() || origin != "" && !strings.HasSuffix(origin, "://"+host) {
			t.Errorf("it admits the host %q from %q", host, origin)
		}
	})
}

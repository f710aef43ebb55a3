package mcp

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/volley/volley/env"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/internal/testenv"
)

// lister is a server whose list of tools is in a file.
const lister = `while read -r request; do
	id=$(printf %s "$request" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
	[ -n "$id" ] || continue
	printf '{"jsonrpc":"2.0","id":%s,' "$id"
	case $request in
	*'"initialize"'*) echo '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}' ;;
	*'"tools/list"'*) printf '"result":{"tools":['; cat tools; echo ']}}' ;;
	*) echo '"error":{"code":-32601,"message":"not known here"}}' ;;
	esac
done`

func TestTheLimitsOfAServer(t *testing.T) {
	sandbox, err := env.Start(t.Context(), local.Backend{}, env.Spec{Name: t.Name()})
	testenv.Must(t, err)
	defer sandbox.Close()
	for want, tools := range map[string]string{
		"lists more than 5000 tools": strings.Repeat(`{"name":"a"},`, maxTools) + `{"name":"a"}`,
		"a message of over 16 MiB":   strings.Repeat(" ", maxMessage),
	} {
		testenv.WriteFiles(t, sandbox.Dir(), map[string]string{"tools": tools})
		if _, err := Open(t.Context(), Server{Name: "s", Run: lister}, Place{Sandbox: sandbox}); !errors.Is(err, ErrServer) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzWhatAServerSays(f *testing.F) {
	f.Add("read.file", ` {"a": [1]} `, false)
	f.Add(strings.Repeat("é", 40), "[\xff"+strings.Repeat("\x00", 300), true)
	usable := regexp.MustCompile(`^\w{1,64}$`)
	f.Fuzz(func(t *testing.T, name, said string, failed bool) {
		if got := nameFor("my-server", name); !usable.MatchString(got) {
			t.Errorf("%q became %q", name, got)
		}
		s := &Session{place: Place{MaxOutput: 256}}
		got := s.render(&sdk.CallToolResult{IsError: failed, Content: []sdk.Content{&sdk.TextContent{Text: said}}, StructuredContent: map[string]any{name: said}})
		if !json.Valid([]byte(got)) || len(got) > 8*256 {
			t.Errorf("%q became %q", said, got)
		}
	})
}

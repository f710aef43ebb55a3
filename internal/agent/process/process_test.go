package process

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/env"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/internal/testenv"
)

func TestTheLimitsOfProcesses(t *testing.T) {
	sandbox, err := env.Start(t.Context(), local.Backend{}, env.Spec{Name: t.Name()})
	testenv.Must(t, err)
	defer sandbox.Close()
	both, err := Tools(tools.Workspace{Sandbox: func(context.Context) (*env.Sandbox, error) { return sandbox, nil }, MaxOutput: 1000, CommandTimeout: time.Minute})
	testenv.Must(t, err)
	terminal, process := both[0], both[1]
	call := func(tool agent.Tool, arguments, want string) {
		t.Helper()
		if got, err := tool.Call(t.Context(), []byte(arguments)); err != nil || !strings.Contains(got, want) {
			t.Fatalf("%.80s: got %s, %v; want %q", arguments, got, err, want)
		}
	}
	vast := strings.Repeat(":", maxInput+1)
	call(terminal, `{"command":"echo '<a>'","timeout":"99999999999"}`, `{"output":"<a>\n","exit_code":0}`)
	call(terminal, `{"background":true,"command":"\u0000"}`, "NUL")
	call(terminal, `{"background":true,"command":"`+vast+`"}`, "up to 1 MiB")
	call(terminal, `{"background":true,"command":"cat"}`, "proc_1")
	call(process, `{"action":"write","session_id":"proc_1","data":"`+vast+`"}`, "up to 1 MiB")
	for n := 2; n <= maxKnown+1; n++ {
		call(terminal, `{"background":true,"command":"seq 3"}`, fmt.Sprint("proc_", n))
		call(process, fmt.Sprintf(`{"action":"wait","session_id":"proc_%d","timeout":9223372036854775807}`, n), "exited")
	}
	call(process, `{"action":"poll","session_id":"proc_1"}`, "running")
	call(process, `{"action":"poll","session_id":"proc_2"}`, "there is no process")
	call(process, `{"action":"log","session_id":"proc_3","offset":2,"limit":9223372036854775807}`, `"2\n3\n"`)
}

package relay

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/compress"
)

func tool(name string) []trajectory.Tool {
	return []trajectory.Tool{{Type: "function", Function: trajectory.Function{Name: name}}}
}

// sentBack is a reply as a careless client returns it, with the results of its calls.
func sentBack(m trajectory.Message) []trajectory.Message {
	back := []trajectory.Message{says(m.Content + "\n")}
	for _, call := range m.ToolCalls {
		back[0].ToolCalls = append(back[0].ToolCalls, trajectory.NewToolCall(call.ID, call.Function.Name, `{"a":"\u00e9","b":1}`))
		back = append(back, trajectory.Message{Role: trajectory.RoleTool, ToolCallID: call.ID, Content: "result"})
	}
	return back
}

func TestEveryViewIsWhatTheModelSaw(t *testing.T) {
	for seed := range uint64(300) {
		random, p, record := rand.New(rand.NewPCG(seed, 0)), &parrot{}, &trajectory.Record{}
		s := newSession(t.Context(), &Agent{Model: p}, record)
		type thread struct {
			turns [][]trajectory.Message
			tools []trajectory.Tool
		}
		threads := []thread{{turns: [][]trajectory.Message{{system("s")}, {user("task")}}}}
		for range 25 {
			th := &threads[random.IntN(len(threads))]
			th.turns = slices.Clone(th.turns)
			switch at := 1 + random.IntN(len(th.turns)-1); random.IntN(12) {
			case 0:
				th.turns[0] = []trajectory.Message{system(fmt.Sprint("s", random.IntN(3)))}
			case 1:
				th.turns = append(slices.Delete(th.turns, at, at+1), []trajectory.Message{user("go on")})
			case 2:
				th.turns[at] = []trajectory.Message{says("made up")}
			case 3:
				th.turns = append(th.turns, th.turns[at])
			case 4:
				th.tools = [][]trajectory.Tool{nil, tool("a"), tool("b")}[random.IntN(3)]
			case 5:
				threads = append(threads, thread{th.turns[:at+1], th.tools})
				th = &threads[len(threads)-1]
			}
			sent := slices.Concat(th.turns...)
			reply, err := s.complete(model.Request{Messages: sent, Tools: th.tools})
			if testenv.Must(t, err); !slices.Equal(keysOf(p.requests[len(p.requests)-1].Messages), keysOf(sent)) {
				t.Fatalf("seed %d: the model got another history than was sent", seed)
			}
			th.turns = append(slices.Clip(th.turns), sentBack(reply.Message), []trajectory.Message{user("go on")})
		}
		s.history.finish()
		for i, step := range record.Steps {
			if !reflect.DeepEqual(step.Apply(record.Messages), p.requests[i].Messages) {
				t.Fatalf("seed %d, step %d: the view has\n%+v\nand the model saw\n%+v", seed, i, step.Apply(record.Messages), p.requests[i].Messages)
			}
		}
		wantEachReplyTrainedOnce(t, seed, record, p.requests)
	}
}

func wantEachReplyTrainedOnce(t *testing.T, seed uint64, record *trajectory.Record, requests []model.Request) {
	t.Helper()
	conversations, err := record.Conversations()
	testenv.Must(t, err)
	trained := make([]int, len(requests))
	for _, c := range conversations {
		testenv.Must(t, compress.Verify(c.Messages))
		for at, m := range c.Messages {
			if m.Role != trajectory.RoleAssistant || m.Origin != "" {
				continue
			}
			var n int
			_, err := fmt.Sscanf(m.Reasoning, "thought %d", &n)
			if testenv.Must(t, err); !slices.Equal(keysOf(c.Messages[:at]), keysOf(requests[n-1].Messages)) || !reflect.DeepEqual(c.Tools, requests[n-1].Tools) {
				t.Fatalf("seed %d: reply %d is trained after what it never saw", seed, n)
			}
			trained[n-1]++
		}
	}
	if slices.Min(trained) != 1 || slices.Max(trained) != 1 {
		t.Fatalf("seed %d: the replies are trained %v times", seed, trained)
	}
}

func TestARewrittenHistoryIsStoredOnce(t *testing.T) {
	p, record := &parrot{}, &trajectory.Record{}
	s := newSession(t.Context(), &Agent{Model: p}, record)
	for _, history := range [][]trajectory.Message{
		{system("one"), user("a")},
		{user("aside")},
		{system("one"), user("a"), says("re a"), user("b")},
		{system("two"), user("a"), says("re a"), user("b"), says("re b"), user("c")},
	} {
		_, err := s.complete(model.Request{Messages: history})
		testenv.Must(t, err)
	}
	contexts, err := record.Contexts()
	if testenv.Must(t, err); len(record.Messages) != 10 || len(contexts) != 3 || len(contexts[0]) != 5 {
		t.Errorf("%d messages in %d contexts", len(record.Messages), len(contexts))
	}
	kept, moved := p.requests[2].Messages[2], p.requests[3].Messages[2]
	if kept.Native.Items == nil || moved.Native.Items != nil || moved.Reasoning != "thought 1" {
		t.Errorf("a signature goes back only after its own history: %+v, %+v", kept.Native, moved.Native)
	}
}

func TestAMessageThatIsSaidOftenIsFoundAtOnce(t *testing.T) {
	s, history := newSession(t.Context(), &Agent{Model: &parrot{}}, &trajectory.Record{}), []trajectory.Message{user("go on")}
	for range 50 {
		reply, err := s.complete(model.Request{Messages: history})
		testenv.Must(t, err)
		history = append(history, says(reply.Message.Content), user("go on"))
	}
	looked := 0
	if at := s.history.find(keyOf(user("go on")), "", 49, func(int) bool { looked++; return true }); at != 50 || looked != 1 {
		t.Errorf("found %d, after looking at %d", at, looked)
	}
}

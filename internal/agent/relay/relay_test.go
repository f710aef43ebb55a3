package relay

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func eachListener(t *testing.T, test func(t *testing.T, listener string)) {
	for _, p := range programs() {
		t.Run(p.name, func(t *testing.T) { test(t, p.name) })
	}
}

func TestOpenAIsOwnClientIsServed(t *testing.T) {
	eachListener(t, func(t *testing.T, listener string) {
		p := &parrot{}
		e := begin(t, Agent{Model: p}, listener)
		client := openai.NewClient(option.WithBaseURL(e.url), option.WithAPIKey(e.key), option.WithHTTPClient(e.client), option.WithMaxRetries(0))
		list, err := client.Models.List(t.Context())
		if testenv.Must(t, err); len(list.Data) != 1 || list.Data[0].ID != "the-model" {
			t.Errorf("%+v", list.Data)
		}
		long := strings.Repeat("✓ \"line\"\n", 100_000)
		params := openai.ChatCompletionNewParams{
			Messages: []openai.ChatCompletionMessageParamUnion{openai.DeveloperMessage("s"), openai.UserMessage(long)},
			Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "look"})},
		}
		whole, err := client.Chat.Completions.New(t.Context(), params)
		testenv.Must(t, err)
		first := whole.Choices[0].Message
		if first.Content != "re "+long || whole.Usage.TotalTokens != 15 || whole.Choices[0].FinishReason != "tool_calls" {
			t.Errorf("%d bytes, %+v", len(first.Content), whole.Usage)
		}

		params.Messages = append(params.Messages, first.ToParam(), openai.ToolMessage("seen", first.ToolCalls[0].ID))
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		stream, joined := client.Chat.Completions.NewStreaming(t.Context(), params), openai.ChatCompletionAccumulator{}
		for stream.Next() {
			joined.AddChunk(stream.Current())
		}
		testenv.Must(t, stream.Err())
		if m := joined.Choices[0].Message; m.Content != "re seen" || m.ToolCalls[0].Function.Name != "look" || joined.Usage.PromptTokens != 10 {
			t.Errorf("%+v", joined.ChatCompletion)
		}
		r := e.end()
		if len(r.Messages) != 5 || len(r.Steps) != 2 || r.Output != "re seen" || r.StopReason != trajectory.StopAnswer || r.Steps[1].Tools != nil {
			t.Errorf("%d messages, %+v, %s", len(r.Messages), r.Steps, r.StopReason)
		}
		if back := p.requests[1].Messages[2]; back.Reasoning != "thought 1" || back.Native.Items == nil {
			t.Errorf("the model got back %q and %+v", back.Reasoning, back.Native)
		}
	})
}

func TestCallsRunSideBySide(t *testing.T) {
	eachListener(t, func(t *testing.T, listener string) {
		const n = 5
		var arrived, all sync.WaitGroup
		arrived.Add(n)
		e := begin(t, Agent{Model: &parrot{before: func(model.Request) error { arrived.Done(); arrived.Wait(); return nil }}}, listener)
		e.client.Transport = &http.Transport{DisableKeepAlives: true}
		for i := range n {
			all.Go(func() {
				if _, answer := e.ask(system("shared"), user(fmt.Sprint(i))); !strings.Contains(answer, fmt.Sprintf(`"re %d"`, i)) {
					t.Errorf("call %d got %s", i, answer)
				}
			})
		}
		all.Wait()
		contexts, err := e.end().Contexts()
		if testenv.Must(t, err); len(e.record.Messages) != 1+2*n || len(contexts) != n {
			t.Errorf("%d messages in %d contexts", len(e.record.Messages), len(contexts))
		}
	})
}

func TestBadRequestsNeverReachTheModel(t *testing.T) {
	p := &parrot{}
	e, other := begin(t, Agent{Model: p}, "python3"), begin(t, Agent{Model: p}, "python3")
	const hello = `"messages":[{"role":"user","content":"hi"}]`
	for body, want := range map[string]int{
		`{`: 400, `{"messages":[]}`: 400, `{"n":2,` + hello + `}`: 400, `{"tools":[{"type":"web_search"}],` + hello + `}`: 400,
		`{"messages":[{"role":"wizard"}]}`: 400, `{"messages":[{"role":"user","content":[{"type":"image_url"}]}]}`: 400,
		`{` + hello + strings.Repeat(" ", maxBody) + `}`: 413,
	} {
		if status, answer := e.send("POST", "/chat/completions", body); status != want || !strings.HasPrefix(answer, `{"error":{"message":`) {
			t.Errorf("%.80s: %d %s", body, status, answer)
		}
	}
	if status, _ := e.send("POST", "/responses", "{}"); status != 404 {
		t.Errorf("another API: %d", status)
	}
	other.url = e.url
	if status, _ := other.ask(user("hi")); status != 401 {
		t.Errorf("another episode's key: %d", status)
	}
	if other.end(); len(e.end().Steps)+len(p.requests) > 0 {
		t.Errorf("the model was asked %v", p.requests)
	}
}

func TestTheJobsSettingsBeatTheAgents(t *testing.T) {
	p, warned := &parrot{}, make(chan string, 1)
	e := begin(t, Agent{Model: p, Fixed: model.Sampling{Temperature: new(1.0), MaxTokens: 9}, Warn: func(line string) { warned <- line }}, "python3")
	_, answer := e.send("POST", "/chat/completions", `{"model":"dearer","temperature":0,"max_tokens":99999,"top_p":0.5,"stop":"END",
		"tool_choice":"required","messages":[{"role":"user","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}]}`)
	e.end()
	if got := jsontext.String(p.requests[0].Sampling); got != `{"top_p":0.5,"stop":["END"]}` || !strings.Contains(answer, `"model":"the-model"`) || e.record.Output != "re a\nb" {
		t.Errorf("%s, %s", got, answer)
	}
	if len(warned) == 0 || !strings.Contains(<-warned, "tool_choice") {
		t.Error("tool_choice was dropped in silence")
	}
}

func TestLimitsStopTheCommand(t *testing.T) {
	for want, a := range map[trajectory.StopReason]Agent{
		trajectory.StopMaxTurns:   {MaxTurns: 2, Model: &parrot{}},
		trajectory.StopTokenLimit: {TokenLimit: 30, Model: &parrot{}},
		trajectory.StopCostLimit:  {CostLimit: 1, Model: &parrot{}},
		trajectory.StopTimeout:    {Timeout: time.Hour, Model: &parrot{seconds: 2000}},
	} {
		e := begin(t, a, "python3")
		history := []trajectory.Message{user("go")}
		for status, _ := e.ask(history...); status == 200; status, _ = e.ask(history...) {
			history = append(history, says("re go"), user("go"))
		}
		if <-e.done; e.err != nil || e.record.StopReason != want || len(e.record.Steps) != 2 || e.record.Command.ExitCode != 124 {
			t.Errorf("want %s: %v, %s after %d steps", want, e.err, e.record.StopReason, len(e.record.Steps))
		}
		if want != trajectory.StopTimeout && len(e.record.Messages) != 5 {
			t.Errorf("%s: what followed the last reply is not there once: %+v", want, e.record.Messages)
		}
	}
}

func TestTheClockCountsOnlyTheAgentsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rang, start := make(chan time.Time), time.Now()
		c := startClock(time.Minute, func() { rang <- time.Now() })
		time.Sleep(10 * time.Second)
		first, second := c.pause(), c.pause()
		time.Sleep(time.Hour) // an outage, and then two replies side by side
		c.resume(first + 20*time.Second)
		c.resume(second + 15*time.Second)
		if got := (<-rang).Sub(start); got != time.Hour+40*time.Second || !c.out() {
			t.Errorf("it rang after %v", got)
		}
	})
}

func overflowsAbove(n int) *parrot {
	return &parrot{before: func(r model.Request) error {
		if len(r.Messages) > n {
			return &model.Error{Class: model.ContextOverflow, Message: "the provider's own words"}
		}
		return nil
	}}
}

func TestAnOverflowIsTheAgentsToHandle(t *testing.T) {
	e := begin(t, Agent{Model: overflowsAbove(1)}, "python3")
	if status, answer := e.ask(user("a"), user("b")); status != 400 || !strings.Contains(answer, "context_length_exceeded") || strings.Contains(answer, "provider") {
		t.Errorf("%d %s", status, answer)
	}
	if r := e.end(); r.StopReason != trajectory.StopContext {
		t.Errorf("after giving up: %s", r.StopReason)
	}

	e = begin(t, Agent{Model: overflowsAbove(1)}, "python3")
	for status := 400; status == 400; {
		status, _ = e.ask(user("a"), user("b"))
	}
	if <-e.done; e.record.StopReason != trajectory.StopContext || len(e.record.Command.Rejected) != maxRejections {
		t.Errorf("after trying for ever: %s, %v", e.record.StopReason, e.err)
	}
}

func TestAReplayRejectsWhatWasRejected(t *testing.T) {
	play := func(e *episode, result string) (statuses []int) {
		for _, history := range [][]trajectory.Message{{user("a")}, {user("a"), says("re a"), user(result)}, {user("in short " + result)}} {
			status, _ := e.ask(history...)
			statuses = append(statuses, status)
		}
		e.end()
		return statuses
	}
	first := begin(t, Agent{Model: overflowsAbove(2)}, "python3")
	play(first, "same")
	for result, want := range map[string]string{"same": "null", "other": `{"message":2,"was":"in short same","now":"in short other"}`} {
		var drift *trajectory.Drift
		e := beginWith(t, Agent{}, "python3", func(a *Agent, ctx context.Context, sandbox *env.Sandbox, record *trajectory.Record) (err error) {
			drift, err = a.Replay(ctx, sandbox, first.record, record)
			return err
		})
		if statuses := play(e, result); !slices.Equal(statuses, []int{200, 400, 200}) || jsontext.String(drift) != want || e.record.Output != "re in short same" {
			t.Errorf("%s: %v, %+v, %q", result, statuses, drift, e.record.Output)
		}
	}
}

func TestAFailureCountsEvenAfterTheCommandHasGone(t *testing.T) {
	for _, failure := range []error{nil, &model.Error{Class: model.Server}} {
		synctest.Test(t, func(t *testing.T) {
			s := newSession(t.Context(), &Agent{Model: model.Func(func(context.Context, model.Request) (model.Reply, error) {
				time.Sleep(time.Hour) // an outage
				return model.Reply{Message: says("late"), Seconds: 1}, failure
			})}, &trajectory.Record{})
			go func() { _, _ = s.complete(model.Request{Messages: []trajectory.Message{user("hi")}}) }()
			synctest.Wait()
			if s.close(); !model.ClassOf(s.failure).Transient() {
				t.Errorf("after %v: got %v", failure, s.failure)
			}
		})
	}
}

func TestAPromptOfAnyKindArrivesWhole(t *testing.T) {
	const hostile = "-n '\"$(touch ran)` touch ran `\\ %s {{ 1 }}\n\n"
	for prompt, inChild := range map[string]string{hostile: "set", strings.Repeat(hostile, 30_000): ""} {
		sandbox, record := sandboxWith(t, "python3", "cmp", "touch"), &trajectory.Record{}
		a := Agent{Prompt: prompt, SharedNetwork: true, Script: `printf %s "$VOLLEY_PROMPT" | cmp - "$VOLLEY_PROMPT_FILE" && [ ! -e ran ] &&
			sh -c 'echo ${VOLLEY_PROMPT+set}$(wc -c <"$VOLLEY_PROMPT_FILE")' >"$VOLLEY_OUTPUT_FILE"; echo noise`}
		if testenv.Must(t, a.Run(t.Context(), sandbox, record)); strings.ReplaceAll(record.Output, " ", "") != fmt.Sprint(inChild, len(prompt)) {
			t.Errorf("%d bytes: %q, %+v", len(prompt), record.Output, record.Command)
		}
	}
}

func TestAListenerThatDoesNotWorkIsPassedOver(t *testing.T) {
	for listener, works := range map[string]bool{"socat": true, "chmod": false} {
		sandbox := sandboxWith(t, listener)
		testenv.Must(t, sandbox.WriteFile(t.Context(), "stub", []byte("#!/bin/sh\necho no such version >&2; exit 1")))
		_, err := sandbox.Run(t.Context(), env.Command{Script: `/bin/chmod +x stub; mv stub "$PATH/python3"`})
		testenv.Must(t, err)
		err = Check(t.Context(), sandbox)
		if explained := errors.Is(err, ErrSetup) && strings.Contains(err.Error(), "no such version"); works && err != nil || !works && !explained {
			t.Errorf("with %s: %v", listener, err)
		}
	}
}

func TestARequestThatIsSaidToBeTooLargeIsNotRead(t *testing.T) {
	s := newServer(newSession(t.Context(), &Agent{}, &trajectory.Record{}), "")
	body := strings.NewReader("{}")
	if answer := s.chat(&http.Request{ContentLength: maxBody + 1, Body: io.NopCloser(body)}); answer.status != 413 || body.Len() != 2 {
		t.Errorf("%+v, with %d bytes unread", answer, body.Len())
	}
}

func TestAnAnswerThatIsTooLargeIsNotDroppedInSilence(t *testing.T) {
	var warned string
	a := Agent{SharedNetwork: true, Warn: func(line string) { warned += line }, Script: fmt.Sprintf(`head -c %d /dev/zero >"$VOLLEY_OUTPUT_FILE"; echo printed`, maxAnswer+1)}
	record := &trajectory.Record{}
	if testenv.Must(t, a.Run(t.Context(), sandboxWith(t, "python3"), record)); record.Output != "printed" || !strings.Contains(warned, "over 4 MiB") {
		t.Errorf("%.80q, after %q", record.Output, warned)
	}
}

// stream is a connection whose client has sent all that it will.
type stream struct {
	io.Reader
	strings.Builder
}

func (*stream) Close() error      { return nil }
func (*stream) CloseWrite() error { return nil }

func FuzzRequests(f *testing.F) {
	f.Add(`{"messages":[{"role":"developer","content":[{"type":"text","text":"a"}]}],"stop":"x","stream":true}`)
	f.Add(`{"messages":[{"role":"assistant","content":null,"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{"}}]}],"tools":[{"type":"function","function":{"name":"f"}}]}`)
	f.Add(`{"messages":[{"role":"wizard"}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		p, record := &parrot{}, &trajectory.Record{}
		c := &stream{Reader: strings.NewReader(fmt.Sprintf("POST /v1/chat/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s", len(body), body))}
		newServer(newSession(t.Context(), &Agent{Model: p}, record), "").serve(t.Context(), c)
		if want := []string{"HTTP/1.1 400", "HTTP/1.1 200"}[len(p.requests)]; !strings.HasPrefix(c.String(), want) {
			t.Fatalf("after %d calls: %s", len(p.requests), c.String())
		}
		for i, step := range record.Steps {
			if !slices.Equal(keysOf(step.Apply(record.Messages)), keysOf(p.requests[i].Messages)) {
				t.Errorf("the record has %+v", record.Messages)
			}
		}
	})
}

func FuzzDemultiplex(f *testing.F) {
	f.Add("hello", "2 !!\n3 \n\n")
	f.Fuzz(func(t *testing.T, data, noise string) {
		if strings.Contains(noise, "own") || len(data)+len(noise) > maxConns {
			return
		}
		line := "own " + base64.StdEncoding.EncodeToString([]byte("a"+data)) + "\n"
		l := &listener{lines: bufio.NewScanner(strings.NewReader(line + noise + "\n" + line + "own \n"))}
		got := make(chan string, 1)
		testenv.Must(t, l.demultiplex(t.Context(), func(c conn) {
			if c.(*muxConn).number != "own" {
				_ = c.Close()
				return
			}
			go func() {
				all, _ := io.ReadAll(c)
				got <- string(all)
			}()
		}))
		if all := <-got; all != "a"+data+"a"+data {
			t.Errorf("got %q", all)
		}
	})
}

package relay

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/agent/callids"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

// history finds each request's messages in the record, so that they are stored once.
type history struct {
	record  *trajectory.Record
	opening []trajectory.Message // stays in a record that gets no conversation
	byKey   map[key][]int
	byLink  map[link][]int
	before  []int         // of each message, the one that it first came after; absent for none
	saw     map[int][]int // of each reply, the messages of its request
	callIDs callids.Taken
	// unanswered is the last request that got no reply.
	unanswered asked
}

const absent = -1

// link is a message after another.
type link struct {
	previous int
	key      key
}

// asked is a request's messages as the model gets them.
type asked struct {
	messages   []trajectory.Message
	keys       []key
	indexes    []int // in the record, or absent
	bareBefore int
}

// key is the same for a message and for what a client makes of it when it sends it back:
// clients drop reasoning, trim the model's words, and write its arguments anew.
type key [sha256.Size]byte

func keyOf(m trajectory.Message) key {
	fields := []string{string(m.Role), m.ToolCallID, m.Content}
	if m.Role == trajectory.RoleAssistant {
		fields[2] = strings.TrimSpace(m.Content)
	}
	for _, call := range m.ToolCalls {
		fields = append(fields, call.ID, call.Function.Name, canonical(call.Function.Arguments))
	}
	hash := sha256.New()
	for _, field := range fields {
		fmt.Fprintf(hash, "%d:%s", len(field), field)
	}
	return key(hash.Sum(nil))
}

func keysOf(messages []trajectory.Message) (keys []key) {
	for _, m := range messages {
		keys = append(keys, keyOf(m))
	}
	return keys
}

func canonical(arguments string) string {
	if strings.TrimSpace(arguments) == "" {
		return "{}"
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(arguments))
	if decoder.UseNumber(); !json.Valid([]byte(arguments)) || decoder.Decode(&value) != nil {
		return arguments
	}
	return jsontext.String(value)
}

func newHistory(record *trajectory.Record) *history {
	h := &history{record: record, opening: record.Messages, byKey: map[key][]int{}, byLink: map[link][]int{}, saw: map[int][]int{}, callIDs: callids.Taken{}}
	record.Messages, record.Tools = nil, nil
	return h
}

// match puts the record's own message in the place of each that it has, which gives a reply its reasoning back.
func (h *history) match(messages []trajectory.Message) asked {
	a := asked{messages: slices.Clone(messages), keys: keysOf(messages)}
	used, previous := map[int]bool{}, absent
	for i, m := range messages {
		at := h.find(a.keys[i], m.Reasoning, previous, func(at int) bool { return !used[at] })
		if at != absent {
			a.messages[i], used[at], previous = h.record.Messages[at], true, at
			// A signature holds only after the history that it was made for.
			if native := a.messages[i].Native; native != nil && native.Items != nil && !slices.Equal(h.saw[at], a.indexes) {
				a.bareBefore = max(a.bareBefore, at+1)
			}
		} else if m.Role == trajectory.RoleAssistant {
			a.messages[i].Origin = trajectory.OriginPrefill
		}
		a.indexes = append(a.indexes, at)
	}
	for i, at := range a.indexes {
		if at != absent && at < a.bareBefore {
			a.messages[i] = trajectory.View{Context: []trajectory.Span{{at, at + 1}}, BareBefore: a.bareBefore}.Apply(h.record.Messages)[0]
		}
	}
	return a
}

// find chooses among messages that are alike: by their reasoning, if that was sent, and then by what they came after.
func (h *history) find(k key, reasoning string, previous int, free func(int) bool) int {
	// In a history that only grew, none can beat this one, however often its words were said.
	for _, at := range slices.Backward(h.byLink[link{previous, k}]) {
		if (reasoning == "" || h.record.Messages[at].Reasoning == reasoning) && free(at) {
			return at
		}
	}
	best, bestRank := absent, -1
	for _, at := range h.byKey[k] {
		rank := 0
		if h.before[at] == previous {
			rank = 2
		} else if at > previous {
			rank = 1
		}
		if reasoning != "" && h.record.Messages[at].Reasoning == reasoning {
			rank += 3
		}
		// Of two replies to one request, the later is the one that a client which asked again has kept.
		if free(at) && (rank > bestRank || rank == bestRank && h.before[at] == h.before[best]) {
			best, bestRank = at, rank
		}
	}
	return best
}

// add records a call, and returns its reply as it is stored.
func (h *history) add(a asked, tools []trajectory.Tool, reply model.Reply) trajectory.Message {
	view, previous := trajectory.View{BareBefore: a.bareBefore, Tools: h.addTools(tools)}, absent
	for i := range a.indexes {
		if a.indexes[i] == absent { // a call beside this one may have stored it since
			a.indexes[i] = h.find(a.keys[i], "", previous, func(at int) bool {
				return h.saw[at] == nil && h.record.Messages[at].Content == a.messages[i].Content && !slices.Contains(a.indexes, at)
			})
		}
		if a.indexes[i] == absent {
			a.indexes[i] = h.note(a.keys[i], previous)
			h.record.Messages = append(h.record.Messages, a.messages[i])
		}
		previous = a.indexes[i]
		if n := len(view.Context); n > 0 && view.Context[n-1][1] == previous {
			view.Context[n-1][1]++
		} else {
			view.Context = append(view.Context, trajectory.Span{previous, previous + 1})
		}
	}
	message := reply.Message
	message.ToolCalls = h.callIDs.Assign(message.ToolCalls)
	h.saw[h.note(keyOf(message), previous)] = a.indexes
	h.record.AddStep(reply.Step(trajectory.StepAgent, view), message)
	return message
}

// note indexes the message that is about to be appended.
func (h *history) note(k key, previous int) int {
	at := len(h.before)
	h.byKey[k], h.before = append(h.byKey[k], at), append(h.before, previous)
	h.byLink[link{previous, k}] = append(h.byLink[link{previous, k}], at)
	return at
}

func (h *history) addTools(tools []trajectory.Tool) []int {
	indexes := []int{}
	for _, tool := range tools {
		f := tool.Function
		at := slices.IndexFunc(h.record.Tools, func(t trajectory.Tool) bool {
			return t.Function.Name == f.Name && t.Function.Description == f.Description && bytes.Equal(t.Function.Parameters, f.Parameters)
		})
		if at < 0 {
			at, h.record.Tools = len(h.record.Tools), append(h.record.Tools, tool)
		}
		indexes = append(indexes, at)
	}
	return indexes
}

// finish completes the record, once no call is under way.
func (h *history) finish() {
	r := h.record
	if len(r.Steps) == 0 {
		r.Messages = h.opening
		return
	}
	for i := range r.Steps {
		if tools := r.Steps[i].Tools; len(tools) == len(r.Tools) && slices.IsSorted(tools) {
			r.Steps[i].Tools = nil
		}
	}
	// The results of the last reply's calls came with a request that met a limit.
	if at := slices.Index(h.unanswered.indexes, len(r.Messages)-1); at >= 0 {
		r.Messages = append(r.Messages, h.unanswered.messages[at+1:]...)
	}
}

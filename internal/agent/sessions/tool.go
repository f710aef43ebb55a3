package sessions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	name       = "session_search"
	maxQuery   = 1000 // bytes
	maxResults = 10
	maxWindow  = 20
	maxRead    = 50 // transcripts, for one search
	excerpt    = 600
)

// Task is the one that an episode works on.
type Task struct {
	ID, Hash string
	Messages []trajectory.Message
	Row      json.RawMessage
}

// Tool returns session_search, whose results have about maxOutput bytes at most. It hides the episodes of without, unless that is nil.
func (x *Index) Tool(without *Task, maxOutput int) agent.Tool {
	s := &searcher{Index: x, maxOutput: maxOutput, hidden: sync.OnceValue(func() map[int32]bool {
		if without == nil {
			return nil
		}
		return x.tasks.same(*without)
	})}
	return tools.Func(name, "Search earlier sessions by keywords, to see how like tasks were done. Give a result's session_id in place of a query to read more of it.",
		`{"type": "object", "properties": {
			"query": {"type": "string"},
			"limit": {"type": "integer", "minimum": 0, "description": "How many sessions; 3 by default."},
			"role_filter": {"type": "string", "description": "Only messages of these roles: user, assistant, tool, with commas between."},
			"session_id": {"type": "string"},
			"around_message_id": {"type": "integer", "minimum": 0},
			"window": {"type": "integer", "minimum": 0, "description": "How many messages on each side; 5 by default."}
		}}`, s.call)
}

type searcher struct {
	*Index
	maxOutput int
	hidden    func() map[int32]bool
}

type arguments struct {
	Query   string `json:"query"`
	Limit   int    `json:"limit"`
	Roles   string `json:"role_filter"`
	Session string `json:"session_id"`
	Around  int    `json:"around_message_id"`
	Window  *int   `json:"window"`
}

type result struct {
	Success bool    `json:"success"`
	Results []found `json:"results"`
	Count   int     `json:"count"`
}

type found struct {
	Session      string   `json:"session_id"`
	Reward       *float64 `json:"reward,omitempty"`
	MessageCount int      `json:"message_count"`
	Prompt       string   `json:"prompt,omitempty"`
	Answer       string   `json:"answer,omitempty"`
	Messages     []turn   `json:"messages"`
}

func (s *searcher) call(ctx context.Context, a arguments) (result, error) {
	roles := strings.FieldsFunc(strings.ToLower(a.Roles), func(r rune) bool { return !unicode.IsLetter(r) })
	unwanted := func(t turn) bool { return len(roles) > 0 && !slices.Contains(roles, string(t.Role)) }
	switch {
	case slices.ContainsFunc(roles, func(role string) bool { return role != "user" && role != "assistant" && role != "tool" }):
		return result{}, tools.Mistakef("role_filter takes user, assistant and tool")
	case a.Session != "":
		return s.window(a, unwanted)
	case len(a.Query) > maxQuery || len(wordsOf(a.Query)) == 0:
		return result{}, tools.Mistakef("give a query of a few words, or a session_id")
	}
	best, weights := s.rank(a.Query, s.hidden())
	limit := min(cmp.Or(a.Limit, 3), maxResults)
	size, results, shown, reads := min(excerpt, s.maxOutput/limit/4), []found{}, map[int32]bool{}, 0
	for _, session := range best {
		if len(results) == limit || reads == maxRead || ctx.Err() != nil {
			break
		} else if shown[session.task] { // or one task's samples would fill the list
			continue
		}
		reads++
		record, turns, err := session.read()
		if err != nil {
			return result{}, err
		}
		f := found{Session: session.name, Reward: record.Reward, MessageCount: len(turns), Prompt: text.Ends(turns[0].Content, size), Answer: text.Ends(record.Output, size)}
		if f.Messages = weights.passages(slices.DeleteFunc(turns, unwanted), size); len(f.Messages) > 0 {
			results, shown[session.task] = append(results, f), true
		}
	}
	return result{true, results, len(results)}, ctx.Err()
}

func (s *searcher) window(a arguments, unwanted func(turn) bool) (result, error) {
	at := slices.IndexFunc(s.sessions, func(session session) bool { return session.name == a.Session })
	if at < 0 || s.hidden()[s.sessions[at].task] {
		return result{}, tools.Mistakef("there is no session %q: take a session_id from a search", text.Line(a.Session, 80))
	}
	record, turns, err := s.sessions[at].read()
	if err != nil {
		return result{}, err
	} else if a.Around >= len(turns) {
		return result{}, tools.Mistakef("around_message_id must be under %d", len(turns))
	}
	window := min(*cmp.Or(a.Window, new(5)), maxWindow)
	f := found{Session: a.Session, Reward: record.Reward, MessageCount: len(turns)}
	f.Messages = slices.DeleteFunc(turns[max(0, a.Around-window):min(len(turns), a.Around+window+1)], unwanted)
	for i := range f.Messages {
		f.Messages[i].Content = text.Ends(f.Messages[i].Content, s.maxOutput/len(f.Messages))
	}
	return result{true, []found{f}, 1}, nil
}

func (s *session) read() (*trajectory.Record, []turn, error) {
	record, err := s.run.RecordAt(s.at, s.id)
	if err != nil {
		return nil, nil, fmt.Errorf("reading an earlier run: %w", err)
	}
	return record, turnsOf(record), nil
}

// passages returns the two turns that match best, each cut to its best part of about size bytes.
func (q query) passages(turns []turn, size int) []turn {
	scores := map[int]float64{}
	for i, t := range turns {
		for from := 0; from < len(t.Content); from += max(size/2, 1) {
			part, _ := text.Page(t.Content, from, size)
			if score := q.score(part); score > scores[t.ID] {
				scores[t.ID], turns[i].Content = score, part
			}
		}
	}
	turns = slices.DeleteFunc(turns, func(t turn) bool { return scores[t.ID] == 0 })
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(scores[b.ID], scores[a.ID]) })
	return turns[:min(2, len(turns))]
}

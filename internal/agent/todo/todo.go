// Package todo has the tool with which an agent keeps a list of its steps.
package todo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// maxTodos is the most bytes in a list, which must fit in a history that has just been compacted.
const maxTodos = 8 << 10

// Tool is todo, for one episode. Each agent has a list of its own. The zero value is ready to use.
type Tool struct {
	mu    sync.Mutex
	lists map[string][]todoItem // by the agent's record
}

type todoItem struct {
	ID      string `json:"id"`
	Content string `json:"content"`
	Status  string `json:"status"`
}

// Spec implements [agent.Tool].
func (*Tool) Spec() trajectory.Tool {
	return trajectory.Tool{Type: "function", Function: trajectory.Function{
		Name: "todo",
		Description: "Keep a list of the steps of a long task, and get it back whole. With no todos, it is only read. " +
			"You are shown it again if earlier turns have to be shortened.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"todos":{"type":"array","items":{"type":"object","properties":{` +
			`"id":{"type":"string"},"content":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed","cancelled"]}},"required":["id"]}},` +
			`"merge":{"type":"boolean","description":"Change the items that have these ids and add the others, in place of replacing the list."}}}`),
	}}
}

// Call implements [agent.Tool].
func (t *Tool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owner, given := agent.CallerOf(ctx).Record().ID, gjson.ParseBytes(arguments)
	for _, name := range given.Get("@keys").Array() {
		if name.Str != "todos" && name.Str != "merge" {
			return agent.Problem("there is no argument %q: give todos, and perhaps merge", text.Line(name.Str, 40)), nil
		}
	}
	if todos := given.Get("todos"); todos.Type != gjson.Null {
		var list []todoItem
		if given.Get("merge").Bool() {
			list = slices.Clone(t.lists[owner])
		}
		list, err := mergeTodos(list, todos)
		if err != nil {
			return agent.Problem("the list is as it was: %v", err), nil
		}
		if t.lists == nil {
			t.lists = map[string][]todoItem{}
		}
		t.lists[owner] = list
	}
	list, counts := append([]todoItem{}, t.lists[owner]...), map[string]int{}
	for _, item := range list {
		counts[item.Status]++
	}
	return fmt.Sprintf(`{"todos":%s,"summary":{"total":%d,"pending":%d,"in_progress":%d,"completed":%d,"cancelled":%d}}`,
		jsontext.String(list), len(list), counts["pending"], counts["in_progress"], counts["completed"], counts["cancelled"]), nil
}

// mergeTodos forgives an id that is a number, and a list that is given as text.
func mergeTodos(list []todoItem, todos gjson.Result) ([]todoItem, error) {
	if todos.Type == gjson.String && gjson.Valid(todos.Str) {
		todos = gjson.Parse(todos.Str)
	}
	if !todos.IsArray() {
		return nil, errors.New("todos must be a list of objects, with id, content and status")
	}
	var seen []string
	for _, given := range todos.Array() {
		field := func(name string) string { return text.Valid(strings.TrimSpace(given.Get(name).String())) }
		id := field("id")
		if id == "" || slices.Contains(seen, id) {
			return nil, errors.New("each item needs an id of its own")
		}
		i := slices.IndexFunc(list, func(item todoItem) bool { return item.ID == id })
		if seen = append(seen, id); i < 0 {
			i, list = len(list), append(list, todoItem{ID: id, Status: "pending"})
		}
		item := &list[i]
		item.Content, item.Status = cmp.Or(field("content"), item.Content), cmp.Or(field("status"), item.Status)
		switch {
		case item.Content == "":
			return nil, fmt.Errorf("the item %q needs content", text.Line(id, 40))
		case !slices.Contains([]string{"pending", "in_progress", "completed", "cancelled"}, item.Status):
			return nil, errors.New("status must be pending, in_progress, completed or cancelled")
		case len(list) > 200:
			return nil, errors.New("it may have up to 200 items")
		}
	}
	if len(jsontext.String(list)) > maxTodos {
		return nil, fmt.Errorf("it may hold up to %d KiB: shorten the items, or drop those that are done", maxTodos>>10)
	}
	return list, nil
}

// Pinned returns an agent's list as the tool shows it, or "" if it has none, and words to put before it.
func (t *Tool) Pinned(record *trajectory.Record) (lead, list string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.lists[record.ID]) == 0 {
		return "", ""
	}
	return "Earlier turns were shortened. Your todo list stands as follows; go on with the task.\n", jsontext.String(t.lists[record.ID])
}

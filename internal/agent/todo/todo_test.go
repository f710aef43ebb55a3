package todo

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/jsontext"
)

func FuzzLists(f *testing.F) {
	var many []todoItem
	for i := range 201 {
		many = append(many, todoItem{ID: fmt.Sprint(i), Content: "a"})
	}
	f.Add(jsontext.String(many))
	f.Add(`"[{\"id\":1,\"content\":\"a\"}]"`)
	f.Add(`[{"id":"old","status":"completed"},{"id":" old"}]`)
	f.Fuzz(func(t *testing.T, todos string) {
		list, _ := mergeTodos([]todoItem{{"old", "Kept.", "pending"}}, gjson.Parse(todos))
		ids := map[string]bool{"": true}
		for _, item := range list {
			if ids[item.ID] || item.Content == "" || list[0].ID != "old" {
				t.Errorf("got %+v", list)
			}
			ids[item.ID] = true
		}
		if len(list) > 200 || len(jsontext.String(list)) > maxTodos {
			t.Errorf("%d items were kept", len(list))
		}
	})
}

package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"testing"

	"github.com/volley/volley/agent"
)

func mirror() agent.Tool {
	type arguments struct {
		ID    int64          `json:"id,omitempty"`
		Share float64        `json:"share,omitempty"`
		Place map[string]int `json:"place,omitempty"`
		Note  any            `json:"note,omitempty"`
	}
	return Func("mirror", "Give the arguments back.", `{"type": "object", "properties": {
		"id": {"type": "integer"}, "share": {"type": "number", "minimum": 0, "maximum": 1}, "place": {"type": "object"}, "note": {"type": ["string", "null"]}
	}}`, func(_ context.Context, a arguments) (arguments, error) { return a, nil })
}

var mirrored = map[string]string{
	`{"id":-9007199254740993,"share":0.5,"place":{"x":1},"note":"<a>"}`: `{"id":-9007199254740993,"share":0.5,"place":{"x":1},"note":"<a>"}`,
	`{"id":"1e3","share":".5","note":null,"other":false}`:               `{"id":1000,"share":0.5}`,
	`{"id":1.5}`:      "id must be a whole number",
	`{"id":1e30}`:     `{"error":`,
	`{"share":"NaN"}`: "share must be a number",
	`{"share":2}`:     "share must be at most 1",
	`{"place":[]}`:    "place must be an object",
	`{"ids":1}`:       `did you mean \"id\"`,
}

func TestFuncTakesEachKindOfArgument(t *testing.T) {
	for arguments, want := range mirrored {
		if got, err := mirror().Call(t.Context(), []byte(arguments)); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: got %s, %v", arguments, got, err)
		}
	}
}

func TestFuncTellsTheModelOnlyOfMistakes(t *testing.T) {
	for _, c := range []struct {
		result float64
		err    error
		want   string
	}{
		{err: fmt.Errorf("row 2: %w", Mistakef("no such %s", "city")), want: `{"error":"row 2: no such city"}`},
		{err: &fs.PathError{Op: "open", Path: "cities.db", Err: fs.ErrNotExist}},
		{result: math.NaN()},
	} {
		tool := Func("t", "d", `{}`, func(context.Context, struct{}) (float64, error) { return c.result, c.err })
		if got, err := tool.Call(t.Context(), []byte(`{}`)); got != c.want || (err == nil) == (c.want == "") {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func FuzzArguments(f *testing.F) {
	for arguments := range mirrored {
		f.Add(arguments)
	}
	f.Add(`{"path":"a","offset":"2","limit":1e99}`)
	tool, reader := mirror(), readFile()
	f.Fuzz(func(t *testing.T, arguments string) {
		if got, err := tool.Call(t.Context(), []byte(arguments)); err != nil || !json.Valid([]byte(got)) {
			t.Errorf("got %s, %v", got, err)
		}
		checked, err := reader.check([]byte(arguments))
		if ofModel(err) {
			return
		}
		if a, err := decode[readArguments](checked); err != nil || min(a.Offset, a.Limit) < 0 || max(a.Offset, a.Limit) > 1e9 {
			t.Errorf("%s gave %+v, %v", checked, a, err)
		}
	})
}

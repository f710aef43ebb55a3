package pyjson

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/volley/volley/internal/testenv"
)

var likePython = map[string]string{
	` {"b" :1, "a":[ ],"c":{},"d":[true,false,null]} `:           `{"b": 1, "a": [], "c": {}, "d": [true, false, null]}`,
	`[1.50,1e3,1E-5,0.0001,1e16,1e15,-0,-0.0,1e-999]`:            `[1.5, 1000.0, 1e-05, 0.0001, 1e+16, 1000000000000000.0, 0, -0.0, 0.0]`,
	`123456789012345678901234567890`:                             `123456789012345678901234567890`,
	`"\u00e9\ud83d\ude00\/<>&\u2028\u007f"`:                      "\"é😀/<>&\u2028\x7f\"",
	`["\u0000\u001B\u000A\b\f\r\t\u0022\\u0041","a,b:\"\\", ""]`: `["\u0000\u001b\n\b\f\r\t\"\\u0041", "a,b:\"\\", ""]`,
}

func TestReformat(t *testing.T) {
	unlike := map[string]string{`{"a":1,"a":1e999}`: `{"a": 1, "a": 1e999}`, `"\ud800"`: "\"\uFFFD\"", "\"\xff\"": "\"\uFFFD\""}
	for _, cases := range []map[string]string{likePython, unlike} {
		for in, want := range cases {
			if got, err := Reformat([]byte(in)); string(got) != want || err != nil {
				t.Errorf("%s: got %s, %v; want %s", in, got, err, want)
			}
		}
	}
	for _, bad := range []string{"", "{bad}", "1 2", `"a`} {
		if got, err := Reformat([]byte(bad)); err == nil {
			t.Errorf("%q gave %s", bad, got)
		}
	}
}

func TestFloat(t *testing.T) {
	if got, err := Marshal([]any{Float(1), 1.0, Float(1e21), "<"}); string(got) != `[1.0, 1, 1e+21, "<"]` || err != nil {
		t.Error(string(got), err)
	}
	if got, err := Marshal(Float(math.NaN())); err == nil {
		t.Error(string(got))
	}
}

func TestAgainstPython(t *testing.T) {
	var inputs []string
	for in := range likePython {
		inputs = append(inputs, in)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x := random.NormFloat64() * math.Pow10(random.IntN(50)-25)
		inputs = append(inputs, fmt.Sprintf(`{"\u%04x":[%g,%.3e,{"x":%.2f}]}`, random.IntN(0x300), x, x, x))
	}
	var got strings.Builder
	for _, in := range inputs {
		line, err := Reformat([]byte(in))
		testenv.Must(t, err)
		indented, err := MarshalIndent(json.RawMessage(in))
		testenv.Must(t, err)
		fmt.Fprintf(&got, "%s\n%s\n", line, indented)
	}
	python := exec.CommandContext(t.Context(), testenv.Program(t, "python3"), "-X", "utf8", "-c",
		"import json, sys\nfor line in sys.stdin:\n for indent in None, 2: print(json.dumps(json.loads(line), ensure_ascii=False, indent=indent))")
	python.Stdin = strings.NewReader(strings.Join(inputs, "\n"))
	want, err := python.Output()
	testenv.Must(t, err)
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Error(diff)
	}
}

func FuzzReformat(f *testing.F) {
	for seed := range likePython {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		once, err := Reformat(data)
		if (err == nil) != json.Valid(data) {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		var before, after any
		twice, _ := Reformat(once)
		if json.Unmarshal(data, &before) == nil && (json.Unmarshal(once, &after) != nil || !cmp.Equal(before, after)) || string(twice) != string(once) {
			t.Errorf("got %s, and then %s", once, twice)
		}
	})
}

package tokens

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"

	"github.com/volley/volley/trajectory"
)

var (
	someTools = []trajectory.Tool{{Type: "function", Function: trajectory.Function{Name: "f", Parameters: json.RawMessage(`{"z":1,"a":{}}`)}}}
	someCalls = []trajectory.Message{
		{Role: "assistant", Reasoning: "Hm", ToolCalls: []trajectory.ToolCall{
			trajectory.NewToolCall("1", "f", `{"z":[2.0,1e21,1234567.5,null,true],"a":"é😀<'\u2028\n\u0001"}`), trajectory.NewToolCall("2", "g", "{bad"), trajectory.NewToolCall("3", "h", ""),
		}},
		{Role: "tool", ToolCallID: "2", Content: "no"},
	}
)

// The wanted texts are Python's.
func TestWhatATemplateSees(t *testing.T) {
	const arguments = "messages[0].tool_calls[0].function.arguments"
	for source, want := range map[string]string{
		"{{ " + arguments + " | tojson }}":                                `{"z": [2.0, 1e+21, 1234567.5, null, true], "a": "é😀<'` + "\u2028" + `\n\u0001"}`,
		"{{ " + arguments + ".a|tojson(ensure_ascii=true) }}":             `"\u00e9\ud83d\ude00<'\u2028\n\u0001"`,
		"{{ " + arguments + " | string }}":                                `{'z': [2.0, 1e+21, 1234567.5, None, True], 'a': "é😀<'\u2028\n\x01"}`,
		"{{ tools[0].function.parameters | tojson(indent=2) }}":           "{\n  \"z\": 1,\n  \"a\": {}\n}",
		"{{ messages[0].tool_calls[1:] | tojson(separators=[',',':']) }}": `[{"id":"2","type":"function","function":{"name":"g","arguments":"{bad"}},{"id":"3","type":"function","function":{"name":"h","arguments":{}}}]`,
		"{{ messages[1] | tojson(sort_keys=true) }}":                      `{"content": "no", "name": "g", "role": "tool", "tool_call_id": "2"}`,
		"{{ messages[0].reasoning_content }} a | string\r\n":              "Hm a | string",
		"{{ bos_token }}{{ eos_token }}{{ add_generation_prompt }}":       "<s></s>False",
	} {
		dir := folder(t, map[string]string{templateFile: source, configFile: `{"bos_token":{"content":"<s>"},"pad_token":null}`, specialsFile: `{"eos_token":"</s>"}`})
		if got, err := mustLoad(t, dir, Options{}).template.renderer(someTools)(someCalls); got != want || err != nil {
			t.Errorf("%s:\n got %s, %v\nwant %s", source, got, err, want)
		}
	}
}

func TestWhichTemplate(t *testing.T) {
	const inConfig, listed = `{"chat_template":"config"}`, `{"chat_template":[{"name":"default","template":"plain"},{"name":"tool_use","template":"tools"}]}`
	for _, c := range []struct {
		files        map[string]string
		option, want string // without tools, and with
	}{
		{map[string]string{templateJSONFile: `{"chat_template":"json"}`, configFile: "{}"}, "", "json json"},
		{map[string]string{templateJSONFile: `{"chat_template":"json"}`, configFile: inConfig}, "", "config config"},
		{map[string]string{configFile: listed}, "", "plain tools"},
		{map[string]string{configFile: listed, templateFile: "file"}, "", "file file"},
		{map[string]string{templateFile: "file", toolsTemplateFile: "tools"}, "", "file tools"},
		{map[string]string{templateFile: "file", "my.jinja": "{{ messages | length }}"}, "my.jinja", "2 2"},
		{map[string]string{"my.json": `{"chat_template":"messages"}`}, "my.json", "messages messages"},
	} {
		dir := folder(t, c.files)
		if c.option != "" {
			c.option = filepath.Join(dir, c.option)
		}
		template := mustLoad(t, dir, Options{ChatTemplate: c.option}).template
		plain, _ := template.renderer(nil)(someCalls)
		if withTools, err := template.renderer(someTools)(someCalls); plain+" "+withTools != c.want || err != nil {
			t.Errorf("%v: got %s %s, %v", c.files, plain, withTools, err)
		}
		if mustLoad(t, dir, Options{ChatTemplate: NoTemplate}).HasTemplate() || mustLoad(t, filepath.Join(dir, tokenizerFile), Options{}).HasTemplate() {
			t.Errorf("%v: a template that was not asked for", c.files)
		}
	}
}

func TestATemplateMayRefuse(t *testing.T) {
	for source, want := range map[string]string{"{{ raise_exception('No tools.') }}": "No tools.", "{{ messages | tojson(separators=[]) }}": "refuses"} {
		_, err := mustLoad(t, folder(t, map[string]string{templateFile: source}), Options{}).Count(someCalls, nil)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func FuzzToJSON(f *testing.F) {
	f.Add(`{"z":[2.0,1e21,-0,null,true,{}],"a":"é😀<'\u2028\n\u0001"}`)
	f.Fuzz(func(t *testing.T, source string) {
		var want, got any
		if !utf8.ValidString(source) || json.Unmarshal([]byte(source), &want) != nil || regexp.MustCompile(`\d{19}|(?i)\\ud`).MatchString(source) {
			return // a number past 64 bits becomes text, and half a surrogate pair is mended in two ways
		}
		written, err := toJSON([]jinja.Value{fromJSON(source)}, nil)
		if err != nil || json.Unmarshal([]byte(written.AsString()), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, %v", written.AsString(), err)
		}
	})
}

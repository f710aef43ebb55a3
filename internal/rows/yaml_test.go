package rows

import (
	"fmt"
	"strings"
	"testing"
)

func TestYAML(t *testing.T) {
	for content, want := range map[string]string{
		"- {a: 007, b: 1.50, c: 1234567890123456789012, d: no, e: 2024-01-02, f: 0x1F, g: .inf}": `{"a":"007","b":1.50,"c":1234567890123456789012,"d":"no","e":"2024-01-02","f":"0x1F","g":".inf"}`,
		"- {a: true, b: True, c: ~, d: null, e: '1', f: !!str 2, g: '', h: , 3: [x, {}]}":        `{"a":true,"b":"True","c":null,"d":null,"e":"1","f":"2","g":"","h":null,"3":["x",{}]}`,
		"---\na: 1\n---\na: 2\n---\n":                     `{"a":1}` + "\n" + `{"a":2}`,
		"a: |\n  ---\n  x\n--- {a: 2}\n...\n---\t\na: 3":  `{"a":"---\nx\n"}` + "\n" + `{"a":2}` + "\n" + `{"a":3}`,
		"- &x {a: 1, b: &y [2]}\n- {<<: *x, a: 3, c: *y}": `{"a":1,"b":[2]}` + "\n" + `{"a":3,"c":[2],"b":[2]}`,
	} {
		wantRows(t, []example{{name: "a.yml", content: content, want: want}})
	}
	bomb := func(form string) string {
		s := "a0: &a0 {x: y}\n"
		for i := range 12 {
			s += fmt.Sprintf("a%d: &a%[1]d "+form+"\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		}
		return s
	}
	for content, want := range map[string]string{
		"- a: 1\n- text":      `a.yml:2: the row is "text", not a map`,
		"- a: 1\n  a: 2":      `the key "a" comes again on line 2`,
		"- a: 1\n- a: b: c":   "a.yml:2: this is not valid YAML",
		"- a: {{ x }}":        "is not text",
		"- <<: 1":             "not a map",
		"a: &a [*a]":          "200 levels deep",
		bomb("[%[2]s]"):       "once its aliases are expanded",
		bomb("{<<: [%[2]s]}"): "once its aliases are expanded",
		"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300): "200 levels deep",
	} {
		wantErrors(t, []example{{name: "a.yml", content: content, want: want}})
	}
}

func FuzzYAML(f *testing.F) {
	fuzzText(f, readYAML, "- &x {a: 007, b: [~, 1.5]}\n- {<<: *x}\n---\nc: |\n  d\n")
}

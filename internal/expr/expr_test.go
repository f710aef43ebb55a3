package expr

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
)

func scope(t testing.TB) *Scope {
	t.Helper()
	s, err := NewScope([]byte(`{"q":"{{ id }}","id":12345678901234567890,"price":1.50,"n":3,"type":"sum","none":null,
		"odd name":"x","meta":{"z":1.0,"a":["p","q"]},"output":"column"}`))
	testenv.Must(t, err)
	return s.With("output", "answer")
}

func TestTemplates(t *testing.T) {
	for source, want := range map[string]string{
		`{{ q }} stays`:                                     `{{ id }} stays`,
		`{{id}} {{ price }} {{ meta.z }}`:                   `12345678901234567890 1.50 1.0`,
		`{{ n + 1 }} {{ n / 2 }} {{ n > 2 ? "a" : "b" }}`:   `4 1.5 a`,
		`{{ type }} {{ upper(type) }}`:                      `sum SUM`,
		`{{ row["odd name"] }} {{ meta.a[-1] }}`:            `x q`,
		`{{ meta }}`:                                        `{"z":1.0,"a":["p","q"]}`,
		`{{ output }} {{ row.output }}`:                     `answer column`,
		`{{ absent ?? meta.b.c ?? none ?? "-" }}`:           `-`,
		`{{ meta?.b?.c == nil }}`:                           `true`,
		`{{ "{{" }}{{ '}}' }}{{ {"a": {"b": 1}}.a.b }}`:     `{{}}1`,
		`{{ let k = n; join(map(meta.a, # + string(k))) }}`: `p3q3`,
		`{{ split("a#b", "#")[1] }}`:                        `b`,
	} {
		template, err := Parse(source)
		testenv.Must(t, err)
		if got, err := template.Render(scope(t)); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestMistakesAreErrors(t *testing.T) {
	for source, want := range map[string]string{
		`{{ prize }}`:           `did you mean "price"?`,
		`{{ "a" + prize }}`:     `there is no "prize"`,
		`{{ row["odd"] }}`:      `did you mean "odd name"?`,
		`{{ meta.b }}`:          `there is no "b"`,
		`{{ meta.a[5] }}`:       `out of range`,
		`{{ none }}`:            `is null`,
		`{{ none.a }}`:          `null has no a`,
		`{{ q `:                 `no closing }}`,
		`{{ }}`:                 `unexpected token`,
		`{{ q.strip() }}`:       `there is no function`,
		`{{ now() }}`:           `resumed`,
		`{{ $env.Field("q") }}`: `there is no function`,
	} {
		template, err := Parse(source)
		if err == nil {
			_, err = template.Render(scope(t))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestAValueStaysTextInAScript(t *testing.T) {
	const value = "-a 'b' \"c\" $(echo d) `echo e` $HOME \\ * ;\n# f"
	for source, want := range map[string]string{
		`printf %s {{ v }}`:                          value,
		`printf %s "<{{ v }}>"`:                      "<" + value + ">",
		`printf %s '<{{ v }}>'`:                      "<" + value + ">",
		`x={{ v }}; printf %s "$x"`:                  value,
		`printf %s "$(printf %s {{ v }} "{{ v }}")"`: value + value,
		"# it's é\nprintf %s \\\n {{ v }}{{ v }}":    value + value,
		"cat <<E; printf %s {{ v }}\n'\nE":           "'\n" + value,
		`{{ "printf %s " + "'as code'" }}` + "\n":    "as code",
	} {
		template, err := ParseShell(source)
		testenv.Must(t, err)
		script, err := template.Render(scope(t).With("v", value))
		testenv.Must(t, err)
		if got, err := exec.Command("/bin/sh", "-c", script).Output(); string(got) != want {
			t.Errorf("%s: got %q, %v", source, got, err)
		}
	}
	for _, source := range []string{
		"cat <<E\n{{ v }}\nE", "cat <<'E'\n{{ v }}\nE", "echo `echo {{ v }}`", "true # {{ v }}", `echo ${{ v }}`, `echo \{{ v }}`,
		`echo $(({{ v }}))`, `echo "${a:-{{ v }}}"`, `echo "$a{{ v }}"`, `echo $'{{ v }}'`, `echo "{{ v }}`,
	} {
		if _, err := ParseShell(source); err == nil {
			t.Errorf("%q was accepted", source)
		}
	}
}

func TestPrograms(t *testing.T) {
	got := Programs(`f() { :; }; cd x && A=1 timeout -k 1 5 env B=2 pytest -q | tee "$(date)"; f; "$CC" a.c; ./solution.sh`)
	if want := strings.Fields(": cd timeout env pytest tee date ./solution.sh"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`echo "{{ meta.a[0] ?? '}}' }}" {{ n }}`)
	f.Fuzz(func(t *testing.T, source string) {
		if template, err := ParseShell(source); err == nil {
			if got, err := template.Render(scope(t)); !strings.Contains(source, "{{") && (got != source || err != nil) {
				t.Errorf("plain text became %q, %v", got, err)
			}
		}
	})
}

func FuzzList(f *testing.F) {
	f.Add("it's \"a\"\n\\", "['a' \"b\\x41\", 'c']")
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = strings.ToValidUTF8(a, ""), strings.ToValidUTF8(b, "")
		if items, ok := List([]byte(b)); ok && len(items) > len(b) {
			t.Errorf("%q has %d items", b, len(items))
		}
		for _, cell := range []string{jsontext.String([]string{a, b}), "[" + strconv.Quote(a) + " " + strconv.Quote(b) + "]"} {
			if items, ok := List([]byte(jsontext.String(cell))); !ok || !slices.Equal(items, []string{a, b}) {
				t.Errorf("%s gives %q", cell, items)
			}
		}
	})
}

package tools

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/volley/volley/env"
	"github.com/volley/volley/env/docker"
	"github.com/volley/volley/env/local"
	"github.com/volley/volley/internal/testenv"
)

// Each step is a tool, its arguments, and a part of its result. They build on one another.
var steps = [][3]string{
	{"write_file", `{"path":"src/a b.py","content":"one\ntwo 22\nthree\ntwo\n"}`, `{"bytes_written":21}`},
	{"write_file", `{"path":"-x.txt","content":"two\r\nlines\r\n"}`, `{"bytes_written":12}`},
	{"write_file", `{"path":"src","content":""}`, `{"error":"write src: it is a folder"}`},
	{"write_file", `{"path":"a"}`, `{"error":"the argument \"content\" is missing"}`},
	{"write_file", `{"path":"a","content":{"k":1}}`, `{"error":"content must be a string"}`},

	{"read_file", `{"path":"src/a b.py"}`, `{"content":"1|one\n2|two 22\n3|three\n4|two","total_lines":4,"file_size":21,"truncated":false}`},
	{"read_file", `{"path":"src/a b.py","offset":"2","limit":1.0}`, `{"content":"2|two 22","total_lines":4,"file_size":21,"truncated":true,"hint":"go on with offset 3"}`},
	{"read_file", `{"path":"src/a b.py","offset":9}`, `past the last line`},
	{"read_file", `{"path":"nothing"}`, `{"error":"read nothing: file does not exist"}`},
	{"read_file", `{"file_path":"a"}`, `there is no argument \"file_path\": did you mean \"path\"?`},

	{"search_files", `{"pattern":"two \\d+"}`, `{"total_count":1,"matches":[{"path":"src/a b.py","line":2,"content":"two 22"}]}`},
	{"search_files", `{"pattern":"^two","limit":1,"offset":1}`, `{"total_count":3,"matches":[{"path":"src/a b.py","line":2,"content":"two 22"}],"truncated":true,"hint":"go on with offset 2"}`},
	{"search_files", `{"pattern":"three","context":1,"path":"src/"}`, `"context":"2|two 22\n3|three\n4|two"`},
	{"search_files", `{"pattern":"two","output_mode":"count"}`, `{"total_count":2,"counts":{"-x.txt":1,"src/a b.py":2}}`},
	{"search_files", `{"pattern":"two","output_mode":"files_only","file_glob":"*.{py,go}"}`, `{"total_count":1,"files":["src/a b.py"]}`},
	{"search_files", `{"pattern":"lines","path":"-x.txt"}`, `"path":"-x.txt","line":2,"content":"lines"`},
	{"search_files", `{"pattern":"src/**/*.py","target":"files"}`, `{"total_count":1,"files":["src/a b.py"]}`},
	{"search_files", `{"pattern":"'; touch run; '"}`, `{"total_count":0}`},
	{"search_files", `{"pattern":"run","target":"files"}`, `{"total_count":0}`},
	{"search_files", `{"pattern":"(a"}`, `{"error":"grep`},
	{"search_files", `{"pattern":"a","path":"nowhere"}`, `nowhere does not exist`},

	{"patch", `{"path":"src/a b.py","old_string":"two","new_string":"2"}`, `occurs 2 times`},
	{"patch", `{"path":"src/a b.py","old_string":"four","new_string":"4"}`, `is not in src/a b.py`},
	{"patch", `{"path":"src/a b.py","old_string":"thr","new_string":"t"}`, `-three\n+tee\n two\n"}`},
	{"patch", `{"path":"src/a b.py","old_string":"two","new_string":"2","replace_all":"true"}`, `"success":true`},
	{"patch", `{"path":"-x.txt","old_string":"two\nlines","new_string":"a\nb"}`, `"success":true`},
	{"terminal", `{"command":"cat src/* ./-x.txt","background":false}`, `{"output":"one\n2 22\ntee\n2\na\r\nb\r\n","exit_code":0}`},

	{"terminal", `{"command":"cd src; seq 5000 >n; printf 'a\\0' >bin; exit 3"}`, `{"output":"","exit_code":3}`},
	{"read_file", `{"path":"bin"}`, `"is_binary":true`},
	{"read_file", `{"path":"n"}`, `\n[... lines 65 to 1937 cut; read them from n with offset 65 and a smaller limit ...]\n1938|1938\n`},
	{"terminal", `{"command":"cat n"}`, `bytes cut; the whole output is in /`},
	{"terminal", `{"command":"ls","workdir":".."}`, `-x.txt\nsrc\n`},
	{"terminal", `{"command":"echo '<so far>'; sleep 600","timeout":1}`, `{"output":"<so far>\n","exit_code":124,"error":"killed after 1s`},
	{"terminal", `{"command":"dd if=/dev/null of=vast bs=1048576 seek=33"}`, `"exit_code":0`},
	{"read_file", `{"path":"vast"}`, `vast is larger than 32 MiB`},
	{"patch", `{"path":"n","old_string":"1","new_string":"` + strings.Repeat("x", 20_000) + `","replace_all":true}`, `would grow past 32 MiB`},
	{"terminal", `{"command":"true","timeout":"soon"}`, `timeout must be a whole number`},
}

func runSteps(t *testing.T, backend env.Backend, image string) {
	t.Helper()
	sandbox, err := env.Start(t.Context(), backend, env.Spec{Name: t.Name(), Image: image})
	testenv.Must(t, err)
	defer sandbox.Close()
	all, err := New(Workspace{Sandbox: func(context.Context) (*env.Sandbox, error) { return sandbox, nil }, MaxOutput: 1000}, Toolsets()...)
	testenv.Must(t, err)
	for _, step := range steps {
		got := "no such tool"
		for _, tool := range all {
			if tool.Spec().Function.Name == step[0] {
				got, err = tool.Call(t.Context(), []byte(step[1]))
				testenv.Must(t, err)
			}
		}
		if !strings.Contains(got, step[2]) || len(got) > 1500 {
			t.Error(fmt.Sprint(step[0], " ", step[1], "\n got ", got, "\nwant ", step[2]))
		}
	}
}

func TestToolsOnThisMachine(t *testing.T) { runSteps(t, local.Backend{}, "") }

func TestToolsInContainers(t *testing.T) {
	engine, err := docker.Connect(t.Context(), docker.Options{Host: testenv.Docker(t), NoPull: true})
	testenv.Must(t, err)
	defer engine.Close()
	for _, image := range []string{testenv.Debian, testenv.Busybox} {
		t.Run(image, func(t *testing.T) { runSteps(t, engine, image) })
	}
}

func TestAPatchOfTooManyFilesReadsNone(t *testing.T) {
	if _, err := planPatch(t.Context(), place{}, strings.Repeat("*** Delete File: a\n", 201)); !ofModel(err) || !strings.Contains(err.Error(), "at most 200 files") {
		t.Errorf("got %v", err)
	}
}

func FuzzSearchLines(f *testing.F) {
	f.Add("src/a b.py", uint16(2), "x:3:y\r")
	f.Fuzz(func(t *testing.T, name string, number uint16, content string) {
		if strings.Contains(name, ":") || strings.Contains(name+content, "\n") || number == 0 {
			return
		}
		line := fmt.Sprintf("./%s:%d:%s", name, number, content)
		shown, _ := showLine([]byte(content))
		if got, ok := (searchArguments{}).parse(line + "\n"); !ok || got != (match{Path: name, Line: int(number), Content: shown}) {
			t.Errorf("%q gave %+v", line, got)
		}
		if _, ok := (searchArguments{}).parse(line); ok {
			t.Errorf("%q was cut short, and was taken", line)
		}
	})
}

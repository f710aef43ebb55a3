package datasets

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/volley/volley/internal/testenv"
)

func writeTask(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	all := map[string]string{"task.toml": "", "instruction.md": "Do it.", "environment/Dockerfile": "FROM x", "tests/test.sh": ""}
	maps.Copy(all, files)
	maps.DeleteFunc(all, func(_, content string) bool { return content == "absent" })
	testenv.WriteFiles(t, dir, all)
}

func readAll(t *testing.T, config Config) (all []*Task, err error) {
	for task, err := range Tasks(t.Context(), config) {
		if err != nil {
			return all, err
		}
		all = append(all, task)
	}
	return all, nil
}

func TestAHarborTaskIsReadWhole(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "one")
	t.Setenv("ALLOWED", "yes")
	t.Setenv("PRIVATE", "no")
	writeTask(t, dir, map[string]string{"instruction.md": "\uFEFF<!-- a canary GUID -->\r\n\r\nDo it.\r\n", "solution/solve.sh": "", "task.toml": `
		version = "1.0"
		unknown = 1
		artifacts = ["/app/a", {source = "/app/b"}]
		metadata = {difficulty = "hard", made = 2024-01-02}
		agent = {timeout_sec = 90.5, user = 1000, network_mode = "no-network"}
		verifier = {timeout_sec = 30, user = "root", env = {K = "${ALLOWED}"}, collect = [{command = "sync"}]}
		[environment]
		docker_image = "ready:1"
		workdir = "/app"
		cpus = 3
		memory = "1.5G"
		env = {A = "${PRIVATE:-usual}/x", N = 5}
		healthcheck = {command = "true", retries = 9}`})
	tasks, err := readAll(t, Config{Path: dir, AllowEnv: []string{"ALLOWED"}, Where: "metadata.difficulty == 'hard'"})
	testenv.Must(t, err)
	want := &Task{
		ID: "one", Place: dir, Timeout: 90500 * time.Millisecond, Artifacts: []string{"/app/a", "/app/b"}, Solution: "/solution/solve.sh",
		Sandbox: Needs{Image: "ready:1", Workdir: "/app", User: "1000", Network: new(false), Memory: 1536 << 20, CPUs: 3, Env: map[string]string{"A": "usual/x", "N": "5"}},
		Harbor: &Harbor{
			Health:      &HealthCheck{Command: Command{Script: "true", Timeout: 30 * time.Second}, Interval: 5 * time.Second, Retries: 9},
			SolutionDir: dir + "/solution", TestsDir: dir + "/tests", TestsEnv: map[string]string{"K": "yes"}, TestsTimeout: 30 * time.Second,
			Tests: Needs{User: "root", Network: new(true)}, Collect: []Command{{Script: "sync", Timeout: time.Minute}},
		},
	}
	if diff := cmp.Diff(want, tasks[0], cmpopts.EquateEmpty(), cmpopts.IgnoreFields(Task{}, "Row", "Hash", "Messages")); diff != "" || tasks[0].Messages[0].Content != "Do it.\n" {
		t.Errorf("%q\n%s", tasks[0].Messages[0].Content, diff)
	}
}

func TestImagesAndHashesFollowContent(t *testing.T) {
	root := t.TempDir()
	writeTask(t, root+"/a", nil)
	writeTask(t, root+"/b", map[string]string{"tests/test.sh": "other"})
	writeTask(t, root+"/deep/b", map[string]string{"environment/data": "more"})
	all, err := readAll(t, Config{Path: root})
	testenv.Must(t, err)
	if a, b, c := all[0], all[1], all[2]; a.ID+" "+b.ID+" "+c.ID != "a b deep/b" || a.Sandbox.Image != b.Sandbox.Image || a.Sandbox.Image == c.Sandbox.Image {
		t.Errorf("%+v\n%+v\n%+v", a, b, c)
	}
	hash := func(path string) string {
		alone, err := readAll(t, Config{Path: path})
		testenv.Must(t, err)
		return alone[0].Hash
	}
	if hash(root+"/a") != all[0].Hash || hash(root+"/[a]") != all[0].Hash {
		t.Error("the hash depends on how the task is named")
	}
	writeTask(t, root+"/a", map[string]string{"tests/test.sh": "mended"})
	if hash(root+"/a") == all[0].Hash {
		t.Error("the hash does not follow the tests")
	}
}

func TestHarborTasksThatCannotRun(t *testing.T) {
	t.Setenv("PRIVATE", "no")
	for _, c := range []struct {
		file, content, want string
		skippable           bool
	}{
		{"environment/docker-compose.yaml", "", "Docker Compose", true},
		{"task.toml", "[[steps]]\nname = 'a'", "several steps", true},
		{"task.toml", "environment.gpus = 1", "a GPU", true},
		{"task.toml", "environment.os = 'windows'", "windows", true},
		{"task.toml", "verifier.network_mode = 'allowlist'", "allowlist", true},
		{"task.toml", "[[environment.mcp_servers]]\nname = 'a'", "MCP", true},
		{"task.toml", "environment.env = {A = '${PRIVATE}'}", "dataset.allow_env: [PRIVATE]", false},
		{"task.toml", "\n[agent]\ntimeout_sec = 'long'", "task.toml:3", false},
		{"task.toml", "environment.network_mode = 'off'", "no-network", false},
		{"task.toml", "absent", "no task.toml", false},
		{"instruction.md", "absent", "instruction.md is missing", false},
		{"tests/test.sh", "absent", "no tests/test.sh", false},
		{"environment/Dockerfile", "absent", "neither environment/Dockerfile", false},
	} {
		root := t.TempDir()
		writeTask(t, root+"/bad", map[string]string{c.file: c.content})
		writeTask(t, root+"/good", nil)
		if _, err := readAll(t, Config{Path: root}); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "bad") {
			t.Errorf("%s: got %v, want %q", c.content, err, c.want)
		}
		skipped := ""
		all, err := readAll(t, Config{Path: root, SkipUnsupported: true, Skipped: func(id, _ string) { skipped += id }})
		if c.skippable != (err == nil && len(all) == 1 && skipped == "bad") {
			t.Errorf("%s: skipped %q, %v", c.content, skipped, err)
		}
	}
}

func TestALinkInATaskReadsNothingOutside(t *testing.T) {
	root := t.TempDir()
	writeTask(t, root+"/task", map[string]string{"instruction.md": "absent"})
	testenv.WriteFiles(t, root, map[string]string{"private": "secret"})
	testenv.Must(t, os.Symlink("../private", root+"/task/instruction.md"))
	if tasks, err := readAll(t, Config{Path: root + "/task"}); err == nil {
		t.Errorf("got %+v", tasks[0].Messages)
	}
}

func TestALinkDoesNotHideATextThatIsTooLarge(t *testing.T) {
	dir := t.TempDir()
	writeTask(t, dir, map[string]string{"instruction.md": "absent", "large": ""})
	testenv.Must(t, os.Truncate(dir+"/large", maxTaskText+1))
	testenv.Must(t, os.Symlink("large", dir+"/instruction.md"))
	if _, err := readAll(t, Config{Path: dir}); err == nil || !strings.Contains(err.Error(), "larger than 16 MiB") {
		t.Error(err)
	}
}

func FuzzVariables(f *testing.F) {
	f.Add("${ALLOWED} ${PRIVATE:-x} ${A:-${PRIVATE}} $PRIVATE")
	f.Setenv("ALLOWED", "${PRIVATE}")
	f.Setenv("PRIVATE", "not for the task")
	f.Fuzz(func(t *testing.T, value string) {
		got := (&harborReader{allowEnv: []string{"ALLOWED"}}).expand(map[string]scalar{"K": {value}})["K"]
		if strings.Contains(got, "not for the task") && !strings.Contains(value, "task") || !strings.Contains(value, "${") && got != value {
			t.Errorf("got %q", got)
		}
	})
}

package skills

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func page(name string) string {
	return "---\nname: " + name + "\ndescription: About " + name + ".\n---\nDo it.\n"
}

func TestFoldersAreReadHoweverTheyWereSaved(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{
		"data/csv/a/SKILL.md": "\uFEFF---\r\nname: a\r\ndescription: >\r\n  Two\r\n  lines.\r\nmetadata: {x: y}\r\n---\r\nBody",
		"b/SKILL.md":          "---\nname: b\ndescription: caf\xe9\n---\n", "b/assets/logo": "\x89\x00", "b/.git/config": "", "b/inner/SKILL.md": "",
		"shared.txt": "common", ".hidden/SKILL.md": "",
	})
	testenv.Must(t, os.Symlink("../shared.txt", filepath.Join(dir, "b/shared")))
	library, err := Load(dir)
	testenv.Must(t, err)
	if !strings.HasSuffix(library.Prompt(), ":\n- a: Two lines.\n- b: café") || library["a"].Category != "data/csv" || len(library["b"].Files) != 4 || library["b"].Files["shared"] != "common" {
		t.Errorf("got %s", jsontext.String(library))
	}
}

func TestBadFoldersAreRefused(t *testing.T) {
	outside := t.TempDir()
	testenv.WriteFiles(t, outside, map[string]string{"c/SKILL.md": page("c")})
	for want, files := range map[string]map[string]string{
		"must start with its name": {"a/SKILL.md": "# Title"},
		`make it "a"`:              {"a/SKILL.md": page("b")},
		"in quotes":                {"a/SKILL.md": "---\nname: a\ndescription: Use when: always\n---"},
		"needs a description":      {"a/SKILL.md": "---\nname: a\n---"},
		"single hyphens":           {"A/SKILL.md": page("A")},
		"already, in x/a":          {"x/a/SKILL.md": page("a"), "y/a/SKILL.md": page("a")},
		"the one above it":         {"SKILL.md": page("a")},
		"a: link is neither":       {"a/SKILL.md": page("a"), "a/link": outside + "/c/SKILL.md"},
		"link is a link to a":      {"link": outside + "/c"},
	} {
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, files)
		for name, target := range files {
			if name = filepath.Join(dir, name); filepath.Base(name) == "link" {
				testenv.Must(t, os.Remove(name))
				testenv.Must(t, os.Symlink(target, name))
			}
		}
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAShelfChangesOnlyItself(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"old/SKILL.md": page("old"), "old/x": "x", "old/long": strings.Repeat("é", 80), "old/bin": "\x00", "gone/SKILL.md": page("gone")})
	library, err := Load(dir)
	testenv.Must(t, err)
	digest, shelf := library.Digest(), NewShelf(library, Options{MaxWritten: 300, MaxOutput: 101})
	const list, view, manage = 0, 1, 2
	write := func(path, content string) string {
		return fmt.Sprintf(`{"action":"write_file","name":"new","file_path":%q,"file_content":%q}`, path, content)
	}
	create := func(name, category string) string {
		return fmt.Sprintf(`{"action":"create","name":%q,"category":%q,"content":%q}`, name, category, page(name))
	}
	for _, step := range []struct {
		tool            int
		arguments, want string
	}{
		{manage, create("../up", ""), "single hyphens"},
		{manage, create("new", "../up"), "plain name"},
		{manage, create("new", "SKILL.md"), "plain name"},
		{manage, create("new", "old"), "cannot share a folder"},
		{manage, create("old", ""), "already"},
		{manage, create("new", "misc"), `{"success":true}`},
		{manage, write("../old/x", ""), "within the skill"},
		{manage, write("/x", ""), "within the skill"},
		{manage, write("skill.md", ""), "only in case"},
		{manage, write("SKILL.md/x", ""), "both a file and a folder"},
		{manage, write("SKILL.md", "bare"), "must start with"},
		{manage, write("big", strings.Repeat("x", 300)), "the limit is 300"},
		{manage, write("scripts/a", "1 1"), "true"},
		{manage, `{"action":"patch","name":"new","file_path":"scripts/a","old_string":"1","new_string":"2"}`, "occurs 2 times"},
		{manage, `{"action":"patch","name":"new","file_path":"scripts/a","old_string":"1","new_string":"2","replace_all":true}`, "true"},
		{manage, `{"action":"remove_file","name":"old","file_path":"x"}`, "true"},
		{manage, `{"action":"remove_file","name":"old"}`, "other files"},
		{manage, `{"action":"delete","name":"gone"}`, "true"},
		{view, `{"name":"gone"}`, "there is no skill"},
		{view, `{"name":"old"}`, `"linked_files":["bin","long"]}`},
		{view, `{"name":"old","file_path":"../new/SKILL.md"}`, "has no file"},
		{view, `{"name":"old","file_path":"bin"}`, "not text"},
		{view, `{"name":"old","file_path":"long"}`, `é","next_offset":100}`},
		{view, `{"name":"old","file_path":"long","offset":100}`, `"` + strings.Repeat("é", 30) + `"}`},
		{list, `{"category":"misc"}`, `[{"name":"new","description":"About new.","category":"misc"}],"categories":["misc"],"count":1}`},
	} {
		if got, err := shelf.Tools()[step.tool].Call(t.Context(), json.RawMessage(step.arguments)); err != nil || !strings.Contains(got, step.want) {
			t.Errorf("%s: got %s, %v", step.arguments, got, err)
		}
	}
	want := `[{"action":"added","name":"new","category":"misc","written":[{"path":"SKILL.md","content":` + jsontext.String(page("new")) +
		`},{"path":"scripts/a","content":"2 2"}]},{"action":"changed","name":"old","deleted":["x"]},{"action":"removed","name":"gone"}]`
	if got := jsontext.String(shelf.Changes()); got != want || library.Digest() != digest {
		t.Errorf("got %s", got)
	}
}

func TestTheLimitsOfAFolder(t *testing.T) {
	crowded, wide := map[string]string{}, map[string]string{"a/SKILL.md": page("a")}
	for i := range MaxSkills + 1 {
		crowded[fmt.Sprintf("s%d/SKILL.md", i)] = page(fmt.Sprint("s", i))
	}
	for i := range maxFiles {
		wide[fmt.Sprint("a/", i)] = ""
	}
	for want, files := range map[string]map[string]string{"at most 1000 skills": crowded, "at most 500 files": wide, "over 64 MiB": {"a/SKILL.md": page("a"), "a/vast": ""}} {
		dir := t.TempDir()
		if testenv.WriteFiles(t, dir, files); len(files) == 2 {
			testenv.Must(t, os.Truncate(filepath.Join(dir, "a/vast"), 1<<36)) // it has no blocks, and would not fit in memory
		}
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	library := Library{}
	for i := range 100 {
		library[fmt.Sprint(i)] = &Skill{Name: fmt.Sprint(i), Description: strings.Repeat("d", maxDescription)}
	}
	if prompt := library.Prompt(); len(prompt) > maxIndex+2*maxDescription || !strings.HasSuffix(prompt, "skills_list has 84 more.") {
		t.Errorf("%d bytes, ending in %q", len(prompt), prompt[len(prompt)-40:])
	}
}

func FuzzSkill(f *testing.F) {
	f.Add(page("a"), "scripts/run.sh", "data")
	f.Add("\uFEFF---\r\nname: a\r\ndescription: >\r\n  Two\r\n  lines.\r\n---", "../x", "/")
	f.Fuzz(func(t *testing.T, content, file, category string) {
		skill, err := Library{}.After(trajectory.SkillChange{
			Action: trajectory.Added, Name: "a", Category: category, Written: []trajectory.SkillFile{{Path: MainFile, Content: content}, {Path: file}},
		})
		if err != nil {
			return
		}
		if full := filepath.Join(skill.Dir(), file); !filepath.IsLocal(full) || !strings.HasPrefix(full, skill.Dir()+"/") {
			t.Errorf("%q in %q leads to %q", file, category, full)
		}
		if skill.Description == "" || strings.ContainsAny(skill.Description, "\n\x00") || !utf8.ValidString(skill.Description) {
			t.Errorf("the description is %q", skill.Description)
		}
	})
}

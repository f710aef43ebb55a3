package hooks

import (
	"path"
	"strings"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func TestAWordOfAnyLengthIsJudgedByItsStart(t *testing.T) {
	rules, err := Compile(Deny{Paths: []string{"/etc"}})
	testenv.Must(t, err)
	if below := strings.Repeat("/a", 500_000); !rules.denies("/etc"+below, "/work") || rules.denies(below, "/work") {
		t.Error("it was misjudged")
	}
}

func FuzzDeniedFolders(f *testing.F) {
	f.Add("a/../b c")
	rules, err := Compile(Deny{Paths: []string{"/etc", "private/**", "*.keys"}})
	testenv.Must(f, err)
	f.Fuzz(func(t *testing.T, below string) {
		below = path.Join("/", below)
		for _, dir := range []string{"/etc", "/work/private", "/home/my.keys"} {
			if !rules.denies(path.Join(dir, below), "/work") {
				t.Errorf("%.80q is allowed in %s", below, dir)
			}
		}
		if !strings.Contains(below, ".keys") && rules.denies(path.Join("/work/public", below), "/work") {
			t.Errorf("%.80q is denied", below)
		}
	})
}

package headers

import (
	"fmt"
	"strings"
	"testing"
)

const secret = "s3cr3t-of-the-test"

func TestExpand(t *testing.T) {
	t.Setenv("SET", " "+secret+"\n")
	t.Setenv("UNSET", "")
	for header, want := range map[[2]string]string{
		{"Authorization", "Bearer ${SET}"}:    "map[Authorization:Bearer " + secret + "] [" + secret + "] <nil>",
		{"X-Title", "$5 a {day}"}:             "map[X-Title:$5 a {day}] [] <nil>",
		{"X-Api-Key", "written-out"}:          "would be stored with the run",
		{"Authorization", "Bearer ${MY-KEY}"}: "names no variable",
		{"X-Team", "${UNSET}"}:                "needs ${UNSET}, which is not set",
		{"X Team", "a"}:                       "HTTP does not allow",
	} {
		if got := fmt.Sprintln(Expand(map[string]string{header[0]: header[1]})); !strings.Contains(got, want) {
			t.Errorf("%q: got %s", header, got)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Setenv("SET", secret)
	f.Add("Authorization", "Bearer ${SET}")
	f.Add("X-Team", "${SET}\r\nHost: other")
	f.Add("X-Token", "${${SET}}")
	f.Fuzz(func(t *testing.T, name, value string) {
		if strings.Contains(name+value, secret) {
			return
		}
		expanded, secrets, err := Expand(map[string]string{name: value})
		switch {
		case err != nil && strings.Contains(err.Error(), secret):
			t.Errorf("the error shows a secret: %v", err)
		case err == nil && (strings.ContainsAny(name+expanded[name], "\r\n") || len(secrets) != strings.Count(value, "${")):
			t.Errorf("got %q, with %d secrets", expanded, len(secrets))
		}
	})
}

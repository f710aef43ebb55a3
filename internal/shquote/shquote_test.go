package shquote

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/shell"
)

func FuzzAShellReadsBackWhatWasQuoted(f *testing.F) {
	f.Add("-a 'b' \"c\" $(d) `e` \\ * %s \\n\n\x01é")
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) || strings.ContainsAny(s, "\x00\r") { // this parser, unlike a shell, takes neither
			return
		}
		got, err := shell.Fields(Words([]string{s, "", "x"})+" "+Format(s), func(string) string { return "expanded" })
		if err != nil || len(got) != 4 || !slices.Equal(got[:3], []string{s, "", "x"}) {
			t.Fatalf("got %q, %v", got, err)
		}
		if printed, _, err := expand.Format(nil, got[3], []string{}); printed != s || err != nil {
			t.Errorf("printf writes %q, %v", printed, err)
		}
	})
}

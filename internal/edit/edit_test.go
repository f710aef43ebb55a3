package edit

import (
	"strings"
	"testing"
)

const twins = "def a():\n    return 1\n\ndef b():\n    return 1\n"

// Each is a file, the hunks for it, and the result or a part of the error.
var patches = [][3]string{
	{twins, "@@ def b():\n-    return 1\n+    return 2", "def a():\n    return 1\n\ndef b():\n    return 2\n"},
	{twins, "@@ def a @@\n-    return 1\n+    return 2\n\n@@\n-    return 1\n+    return 3\n", "def a():\n    return 2\n\ndef b():\n    return 3\n"},
	{twins, "-    return 1\n+    return 2", "fits 2 places"},
	{twins, "@@ def c():\n-    return 1\n+    return 2", "fits 2 places"},
	{twins, "-    return 1\n+    return 2\n*** End of File", "def a():\n    return 1\n\ndef b():\n    return 2\n"},
	{twins, "@@\n-def b():\n+def d():\n@@\n-def a():\n+def c():", "def c():\n    return 1\n\ndef d():\n    return 1\n"},
	{twins, " def a():\n-return 1\n+return 2", "does not fit"},
	{twins, "@@ def a():\n+    pass", "def a():\n    pass\n    return 1\n\ndef b():\n    return 1\n"},
	{twins, "@@ def z():\n+    pass", "not in the file"},
	{twins, " def a():", "changes nothing"},
	{twins, "def a():", "line 3 of the patch"},
	{"a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c", "a\n\nc\n"},
	{"\uFEFFa\r\nb", "-a\n+x\n b\n+c", "\uFEFFx\r\nb\r\nc"},
	{"", "+a", "a\n"},
	{"\tif a {  \n\t\tb()\n\t}\n", "     if a {\n-        b()\n+        if c {\n+            d()\n+        }\n     }", "\tif a {  \n\t\tif c {\n\t\t\td()\n\t\t}\n\t}\n"},
}

func apply(content, hunks string) (string, error) {
	changes, err := Parse("*** Begin Patch\n*** Update File: f\n" + hunks + "\n*** End Patch\n")
	if err != nil {
		return "", err
	}
	return changes[0].Apply(content)
}

func TestApply(t *testing.T) {
	for _, c := range patches {
		if got, err := apply(c[0], c[1]); err == nil && got != c[2] || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q\n got %q, %v\nwant %q", c[1], got, err, c[2])
		}
	}
	for _, patch := range []string{"", "--- a\n+++ b\n", "*** Begin Patch\n*** Add File: a\n+cut", "*** Add File: a\nbare", "*** Move to: b"} {
		if _, err := Parse(patch); err == nil {
			t.Errorf("%q was read", patch)
		}
	}
}

func TestReplace(t *testing.T) {
	for _, c := range []struct {
		content, old, replacement, want string
		all                             bool
		places                          int
	}{
		{"class A:\n    def f():\n        x  = 1\n", "def f():\n    x = 1\n", "def f():\n    if y:\n        x = 2\n", "class A:\n    def f():\n        if y:\n            x = 2\n", false, 1},
		{"  a \r\n  b\r\n", "\na\n", "", "  a \r\n  b\r\n", false, 0},
		{"  a \r\n  b\r\n", "\na\n", "\nc\n", "  c\r\n  b\r\n", false, 1},
		{" a  b\n\ta  b\n", "a b", "c", " a  b\n\ta  b\n", false, 2},
		{" a  b\n\ta  b\n", "a b", "c", " c\n\tc\n", true, 2},
		{"ab\n", "a b", "c", "ab\n", false, 0},
		{"a\n\nb\n", " ", "c", "a\n\nb\n", false, 0},
	} {
		if got, places := Replace(c.content, c.old, c.replacement, c.all, 1000); got != c.want || places != c.places {
			t.Errorf("%+v: got %q, %d", c, got, places)
		}
	}
}

func TestPlacesThatOverlap(t *testing.T) {
	if got, places := Replace("a \na \na \n", "a\na", "b", false, 1000); places != 2 || got != "a \na \na \n" {
		t.Errorf("it guessed: %q, %d", got, places)
	}
	// Each line starts a place, and to look at all would take the file's length times the text's.
	got, places := Replace(strings.Repeat("a \n", 10_000), strings.Repeat("a\n", 1000), "b", true, 1<<20)
	if got != strings.Repeat("b\n", 10) || places != 11 {
		t.Errorf("%.80q, %d", got, places)
	}
}

func FuzzEdits(f *testing.F) {
	for _, c := range patches {
		f.Add(c[0], c[1])
	}
	f.Fuzz(func(t *testing.T, content, hunks string) {
		changes, _ := Parse("*** Update File: f\n" + hunks)
		for _, c := range changes {
			got, err := c.Apply(content)
			if err != nil || c.Op == Delete {
				continue
			}
			// No line is lost or made up, but an empty one at the end may have no newline to show it.
			want := len(split(content).lines)
			for _, h := range c.hunks {
				for _, l := range h.lines {
					if l.mark == '+' || c.Op == Add {
						want++
					} else if l.mark == '-' {
						want--
					}
				}
			}
			if n := len(split(got).lines); n != want && (n != want-1 || !split(content).unended) {
				t.Errorf("%q became %q, and not %d lines", content, got, want)
			}
		}
		if got, places := Replace(content, hunks, "x", true, 1<<20); places == 0 && got != content {
			t.Errorf("%q became %q", content, got)
		}
	})
}

package text

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	for size, fits := range map[int]bool{0: true, 1 << 20: true, 1<<20 + 1: false} {
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
		if data, err := ReadFile(path, 1<<20); fits && (err != nil || data == nil || len(data) != size) || !fits && !strings.Contains(fmt.Sprint(err), "larger than 1 MiB") {
			t.Errorf("of %d bytes: got %d, %v", size, len(data), err)
		}
	}
}

func FuzzCuts(f *testing.F) {
	f.Add(" a\tcafé \n😀😀 \x1b[0m", uint8(7))
	f.Fuzz(func(t *testing.T, s string, size uint8) {
		s, n := Valid(s), int(size)
		if head, tail := Head(s, n), Tail(s, n); !utf8.ValidString(head) || !utf8.ValidString(tail) || !strings.HasPrefix(s, head) || !strings.HasSuffix(s, tail) || max(len(head), len(tail)) > n {
			t.Errorf("the ends are %q and %q", head, tail)
		}
		pages, next := Page(s, 0, n)
		for next != 0 {
			var part string
			part, next = Page(s, next, n)
			pages += part
		}
		if pages != s {
			t.Errorf("the pages give %q", pages)
		}
		want := strings.Join(strings.Fields(s), " ")
		if len(want) > n {
			want = Head(want, n) + "..."
		}
		if got := Line(s, n); got != Printable(want) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("the line is %q, and not %q", got, want)
		}
	})
}

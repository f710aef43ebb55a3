package outfile

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func TestARunIsNotWrittenOverThroughALink(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	testenv.WriteFiles(t, dir, map[string]string{"run/trajectories/1.jsonl.zst": "paid for"})
	testenv.Must(t, os.Symlink("run", "latest"))
	testenv.Must(t, os.Symlink("run/trajectories/1.jsonl.zst", "rows.jsonl"))
	for _, c := range [][2]string{{"rows.jsonl", "run"}, {"run/trajectories/1.jsonl.zst", "latest"}, {"latest/errors/new.jsonl", "run"}} {
		if _, err := Create(c[0], nil, c[1]); err == nil || !strings.Contains(err.Error(), "part of the run") {
			t.Errorf("%s, beside %s: %v", c[0], c[1], err)
		}
	}
	testenv.Must(t, Write("latest/exports/rows.jsonl", nil, "run", func(io.Writer) error { return nil }))
}

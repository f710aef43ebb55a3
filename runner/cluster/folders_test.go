package cluster

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// FuzzUnpack gives a worker a folder with a link, and then a file.
func FuzzUnpack(f *testing.F) {
	f.Add("link", "file", "file")
	f.Add("link", "..", "link/file")
	f.Add("link", "../beside", "file")
	f.Add("link", "file", "../file")
	f.Fuzz(func(t *testing.T, link, target, file string) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		if errors.Join(w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target}),
			w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: file}), w.Close()) != nil {
			return // no archive can hold those names
		}
		parent := t.TempDir()
		dir := filepath.Join(parent, "folder")
		testenv.WriteFiles(t, parent, map[string]string{"beside": "the worker's own", "folder/kept": ""})
		err := unpack(tar.NewReader(&archive), dir)
		entries, _ := os.ReadDir(parent)
		if own, _ := os.ReadFile(filepath.Join(parent, "beside")); len(entries) != 2 || string(own) != "the worker's own" {
			t.Errorf("it wrote outside its folder: %v", entries)
		}
		if seen, _ := fs.ReadFile(os.DirFS(dir), link); err == nil && len(seen) > 0 {
			t.Errorf("the link leads to %q", seen)
		}
	})
}

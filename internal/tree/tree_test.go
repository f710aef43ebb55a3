package tree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAnArchiveHasLinksAsLinks(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"private": "secret", "in/a": "text", "in/left-out": ""})
	testenv.Must(t, os.Symlink("../private", dir+"/in/link"))
	wanted := func(h *tar.Header) bool { return h.Name != "left-out" }
	testenv.Must(t, Tar(dir+"/in", wanted).Close()) // unread, it must leave no goroutine

	archive := Tar(dir+"/in", wanted)
	defer archive.Close()
	got, r := "", tar.NewReader(archive)
	for header, err := r.Next(); !errors.Is(err, io.EOF); header, err = r.Next() {
		testenv.Must(t, err)
		content, _ := io.ReadAll(r)
		got += fmt.Sprintf("%s=%s%s ", header.Name, content, header.Linkname)
	}
	if got != ".= a=text link=../private " {
		t.Error(got)
	}
}

// Package outfile writes the file that a command was asked for, whole or not at all.
package outfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/volley/volley/internal/atomicfile"
)

// IsStream reports whether path is standard output, a device or a pipe, beside which no other file can go.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return path == "" || path == "-" || err == nil && !info.Mode().IsRegular()
}

// File is an output that is being written.
type File struct {
	io.Writer
	finish  []func() error
	discard func()
}

// Create starts a file, which is compressed if its name says so. An empty path or "-" means stdout. It refuses to write
// over the files of the run folders that are being read. The caller must Discard it, which after a Commit does nothing.
func Create(path string, stdout io.Writer, runs ...string) (*File, error) {
	if path == "" || path == "-" {
		w := bufio.NewWriter(stdout)
		return &File{w, []func() error{w.Flush}, func() {}}, nil
	}
	for _, run := range runs {
		if err := check(path, run); err != nil {
			return nil, err
		}
	}
	if IsStream(path) { // it cannot be replaced
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		w := bufio.NewWriter(file)
		return &File{w, []func() error{w.Flush, file.Close}, func() { _ = file.Close() }}, err
	}
	ext := filepath.Ext(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := atomicfile.Create(path)
	if err != nil {
		return nil, err
	}
	var packed io.WriteCloser
	switch ext {
	case ".gz":
		packed = gzip.NewWriter(file.Writer)
	case ".zst":
		packed, _ = zstd.NewWriter(file.Writer) // it fails only on bad options
	default:
		return &File{file.Writer, []func() error{file.Commit}, file.Discard}, nil
	}
	return &File{packed, []func() error{packed.Close, file.Commit}, func() { _ = packed.Close(); file.Discard() }}, nil
}

// Commit ends the file, and gives it its name.
func (f *File) Commit() error {
	for _, step := range f.finish {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Discard leaves what was there before, as far as that can be.
func (f *File) Discard() { f.discard() }

// Write is Create, fill and Commit.
func Write(path string, stdout io.Writer, run string, fill func(io.Writer) error) error {
	file, err := Create(path, stdout, run)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := fill(file); err != nil {
		return err
	}
	return file.Commit()
}

// check refuses a path that is part of a run, also through a link.
func check(path, run string) error {
	file, pathErr := resolve(path)
	folder, runErr := resolve(run)
	inside, err := filepath.Rel(folder, file)
	if err := errors.Join(pathErr, runErr, err); err != nil {
		return err
	}
	first, _, _ := strings.Cut(inside, string(filepath.Separator))
	if slices.Contains([]string{"trajectories", "errors", "journal", "parquet", "artifacts", "summaries", "job.yaml", "plan.json", "summary.json"}, first) {
		return fmt.Errorf("--out %s is part of the run itself: name another file", path)
	}
	return nil
}

// resolve returns an absolute path with no link in the part of it that exists.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil || path == filepath.Dir(path) {
		return path, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target, nil
	}
	dir, err := resolve(filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), err
}

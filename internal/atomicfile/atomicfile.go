// Package atomicfile replaces a file so that a crash leaves the old one or the new.
package atomicfile

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write gives path the content that fill writes, durably. If fill fails, path stays as it was.
func Write(path string, fill func(io.Writer) error) error {
	// The name is fixed, so that the next try takes over what a crash left.
	temp := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".tmp")
	_ = os.Remove(temp)
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if failure := (*fs.PathError)(nil); errors.As(err, &failure) {
		return &fs.PathError{Op: "write", Path: path, Err: failure.Err}
	}
	defer os.Remove(temp)
	defer file.Close()
	w := bufio.NewWriterSize(file, 64<<10)
	for _, step := range []func() error{func() error { return fill(w) }, w.Flush, file.Sync, file.Close} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// WriteBytes is Write for content that is at hand.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// SyncDir makes the names in a folder durable, where the file system can.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

// Package hermes reads and writes the files of Hermes Agent's batch tools. The work is the
// runner's and the compressor's: Hermes' files are made from what they keep, and can be made again.
package hermes

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/internal/pyjson"
	"github.com/volley/volley/trajectory"
)

// line is a line of a file that is not blank, without the space around it.
type line struct {
	text  []byte
	place string // file:line
}

// lines yields a file's lines, however long and whatever they hold.
func lines(path string) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(line{}, err)
			return
		}
		defer file.Close()
		scanner := bufio.NewScanner(file)
		scanner.Buffer(nil, math.MaxInt)
		for n := 1; scanner.Scan(); n++ {
			text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF")))
			if len(text) > 0 && !yield(line{bytes.Clone(text), fmt.Sprintf("%s:%d", path, n)}, nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(line{}, err)
		}
	}
}

func writeLine(w io.Writer, text []byte) error {
	_, err := w.Write(append(text, '\n'))
	return err
}

// writeRow adds a line as Python's json.dumps spells it.
func writeRow(w io.Writer, row any) error {
	text, err := pyjson.Marshal(row)
	if err != nil {
		return err
	}
	return writeLine(w, text)
}

// writeIndented replaces a file as Python's json.dump with indent=2 writes it.
func writeIndented(path string, value any) error {
	text, err := pyjson.MarshalIndent(value)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, text)
}

// writeChanged replaces a file, unless it has what fill writes already.
func writeChanged(path string, fill func(io.Writer) error) error {
	if file, err := os.Open(path); err == nil {
		was, now := sha256.New(), sha256.New()
		_, err := io.Copy(was, file)
		if cmp.Or(err, file.Close(), fill(now)) == nil && bytes.Equal(was.Sum(nil), now.Sum(nil)) {
			return nil
		}
	}
	return atomicfile.Write(path, fill)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func withoutExt(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// occupy makes the folder for volley's own files, and keeps other commands out of it.
func occupy(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return nil, cmp.Or(err, fmt.Errorf("%s is %w: wait for it to end", dir, trajectory.ErrInUse))
	}
	return lock, nil
}

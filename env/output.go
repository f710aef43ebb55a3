package env

import (
	"fmt"

	"github.com/volley/volley/internal/text"
)

// maxKept is how much of one command's output is stored in the sandbox.
const maxKept = 8 << 20

// capture is what a shell brings back from a call.
type capture struct {
	code     int
	timedOut bool
	dir      string // where the session now is
	head     string // all of the output, unless it was longer than maxOutput
	tail     string
	size     int64
	capped   bool   // file lacks the end of the output, and size counts only what it has
	file     string // where the output is stored
}

func (c capture) result() Result {
	r := Result{ExitCode: c.code, TimedOut: c.timedOut, Output: c.head}
	if c.timedOut {
		r.ExitCode = 124
	}
	if c.capped || c.size > int64(len(c.head)) {
		head, tail := text.Head(c.head, len(c.head)), text.Tail(c.tail, len(c.tail))
		cut := fmt.Sprintf("%d bytes cut; the whole output is in %s", c.size-int64(len(head)+len(tail)), c.file)
		if c.capped {
			cut = fmt.Sprintf("output cut; its first %d bytes are in %s", c.size, c.file)
		}
		r.Output = head + "\n[... " + cut + " ...]\n" + tail
	}
	r.Output = text.Valid(r.Output)
	return r
}

// shelf lists the outputs that are stored in a sandbox, oldest first.
type shelf []capture

// add stores c, and returns the files that must be emptied to leave room for the next.
func (s *shelf) add(c capture) (old []string) {
	*s = append(*s, capture{file: c.file, size: c.size})
	var total int64
	for i := len(*s) - 1; i >= 0; i-- {
		if total += (*s)[i].size + 4096; total > 3*maxKept+maxKept/2 {
			return s.drop(i + 1)
		}
	}
	return nil
}

func (s *shelf) drop(n int) (files []string) {
	for _, c := range (*s)[:n] {
		files = append(files, c.file)
	}
	*s = (*s)[n:]
	return files
}

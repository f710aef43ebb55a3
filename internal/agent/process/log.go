package process

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/volley/volley/internal/text"
)

// maxLog is how much of the end of a process's output is kept.
const maxLog = 1 << 20

// outputLog keeps the last maxLog bytes, and counts the lines before them.
type outputLog struct {
	mu      sync.Mutex
	data    []byte
	dropped int
}

func (l *outputLog) Write(b []byte) (int, error) {
	l.mu.Lock()
	l.data = append(l.data, b...)
	full := len(l.data) > 2*maxLog
	if full {
		l.trim()
	}
	l.mu.Unlock()
	if full { // a flood must not take a processor from the other episodes
		time.Sleep(20 * time.Millisecond)
	}
	return len(b), nil
}

func (l *outputLog) trim() {
	extra := max(0, len(l.data)-maxLog)
	l.dropped += bytes.Count(l.data[:extra], []byte("\n"))
	l.data = slices.Delete(l.data, 0, extra)
}

// read gives the same for the same output, in whatever pieces that came.
func (l *outputLog) read() (kept string, dropped int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trim()
	return string(l.data), l.dropped
}

// page puts lines in a result: from the line offset on, or with none the last.
func (l *outputLog) page(result *processResult, offset, limit, size int) {
	kept, dropped := l.read()
	lines := slices.Collect(strings.Lines(kept))
	from := min(max(0, offset-1-dropped), len(lines))
	if offset == 0 {
		from = max(0, len(lines)-limit)
	}
	to := from + min(limit, len(lines)-from)
	result.Output, result.TotalLines = new(text.Valid(text.Ends(strings.Join(lines[from:to], ""), size))), dropped+len(lines)
	if from < to {
		result.Hint = fmt.Sprintf("lines %d to %d", dropped+from+1, dropped+to)
	}
	if offset > 0 && offset <= dropped {
		result.Hint += fmt.Sprintf("; only the last %d MiB is kept", maxLog>>20)
	}
}

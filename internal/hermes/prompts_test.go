package hermes

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"
	"testing"

	"github.com/volley/volley/internal/jsontext"
)

func FuzzPrompts(f *testing.F) {
	for _, line := range []string{`{"prompt":"p","image":"i","cwd":"/w"}`, `{"prompt":"p","docker_image":"i","cwd":"w"}`, `{"task":" "}`, `{"prompt":1}`, `{"prompt`, "caf\xe9"} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if line = bytes.TrimSpace(line); len(line) == 0 { // lines yields no such one
			return
		}
		for _, parse := range []func([]byte) (*task, error){parseRow, parseTask} {
			read, err := parse(line)
			if err != nil {
				continue
			}
			if read.Cwd != "" && !path.IsAbs(read.Cwd) || read.Source != nil && strings.TrimSpace(read.Prompt) == "" {
				t.Errorf("%q gave %+v", line, read)
			}
			// A finished task is known again by what its record kept.
			var stored task
			if err := json.Unmarshal([]byte(jsontext.String(read)), &stored); err != nil || stored.mark() != read.mark() {
				t.Errorf("%+v came back as %+v, %v", read, stored, err)
			}
		}
	})
}

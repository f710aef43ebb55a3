package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/volley/volley/internal/text"
)

func readJSON(in input, emit emit) error {
	for rows := newJSONRows(in); ; {
		r, err := rows.next()
		if errors.Is(err, io.EOF) && r.line == 0 {
			return nil
		} else if err != nil {
			return at(in.place(r.line), err)
		}
		if err := emit(Row{r.json, in.place(r.line)}); err != nil {
			return err
		}
	}
}

// row is a JSON object, and the line that it starts on.
type row struct {
	json json.RawMessage
	line int
}

// jsonRows reads objects that follow one another, as in JSONL, or that are in one list.
type jsonRows struct {
	decoder *json.Decoder
	input   *lineCounter
	repair  func([]byte) ([]byte, error)
	started bool
	inList  bool
}

func newJSONRows(in input) *jsonRows {
	counter := &lineCounter{r: in, line: 1, limit: MaxRow}
	return &jsonRows{decoder: json.NewDecoder(counter), input: counter, repair: in.repair}
}

// next returns io.EOF after the last row. With another error, the line is where it is.
func (j *jsonRows) next() (row, error) {
	j.input.limit = j.decoder.InputOffset() + MaxRow
	if !j.started {
		j.started = true
		first := make([]byte, 1)
		if j.decoder.More() {
			_, _ = j.decoder.Buffered().Read(first)
		}
		if j.inList = first[0] == '['; j.inList {
			_, _ = j.decoder.Token()
		}
	}
	if j.inList && !j.decoder.More() {
		return j.endList()
	}
	var raw json.RawMessage
	if err := j.decoder.Decode(&raw); errors.Is(err, io.EOF) && !j.inList {
		return row{}, io.EOF
	} else if err != nil {
		return j.explain(err)
	}
	r := row{line: j.input.lineAt(j.decoder.InputOffset() - int64(len(raw)))}
	if raw[0] != '{' {
		return r, fmt.Errorf(`the row is %s, not a JSON object: write each row like {"prompt": "..."}`, text.Line(string(raw), 40))
	}
	raw, err := j.repair(raw)
	if err != nil {
		return r, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, raw)
	r.json = compact.Bytes()
	return r, err
}

func (j *jsonRows) endList() (row, error) {
	if _, err := j.decoder.Token(); err != nil {
		return j.explain(err)
	}
	if _, err := j.decoder.Token(); !errors.Is(err, io.EOF) {
		return row{line: j.input.lineAt(j.decoder.InputOffset())},
			errors.New("more follows the list of rows: use one list, or one object on each line")
	}
	return row{}, io.EOF
}

// explain finds where the row that failed starts, and what is wrong with it.
func (j *jsonRows) explain(err error) (row, error) {
	buffered := j.decoder.Buffered()
	if j.input.err != nil { // only its start matters, and it may be as large as a row can be
		buffered = io.LimitReader(buffered, sampleSize)
	}
	rest, _ := io.ReadAll(buffered)
	value := bytes.TrimLeft(rest, " \t\r\n")
	start := j.decoder.InputOffset() + int64(len(rest)-len(value))
	r := row{line: j.input.lineAt(start)}
	var syntax *json.SyntaxError
	switch {
	case j.input.err != nil:
		return r, j.input.err
	case !errors.As(err, &syntax):
		return r, errors.New("the file ends in the middle of its JSON: it may have been cut short")
	case strings.HasSuffix(err.Error(), "exceeded max depth"):
		return r, errors.New("the row is nested more than 10000 levels deep, which is the limit: flatten it")
	case bytes.HasPrefix(value, []byte("//")), bytes.HasPrefix(value, []byte("/*")), bytes.HasPrefix(value, []byte("#")):
		return r, errors.New("JSON cannot hold a comment: remove it")
	case j.inList && bytes.HasPrefix(value, []byte("]")):
		return r, errors.New("a comma follows the last row: remove it")
	case r.line == 1 && len(value) > 0 && value[0] != '{':
		return r, fmt.Errorf("the file starts with %q, which is not JSON: set dataset.format to what it is", text.Head(string(value), 20))
	}
	where := ""
	if inRow := new(*json.SyntaxError); errors.As(json.Unmarshal(value, new(json.RawMessage)), inRow) && (*inRow).Error() == err.Error() {
		if line := j.input.lineAt(start + (*inRow).Offset - 1); line != r.line {
			where = fmt.Sprintf(", on line %d", line)
		}
	}
	return r, fmt.Errorf("the row is not valid JSON (%w%s): mend or remove it", err, where)
}

// lineCounter turns offsets into line numbers, and stops reading at a limit.
type lineCounter struct {
	r           io.Reader
	read, limit int64
	err         error  // what ended the input, other than its end
	pending     []byte // read, and not yet counted
	line        int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.read > c.limit {
		c.err = errRowTooLarge
		return 0, c.err
	}
	n, err := c.r.Read(p[:min(int64(len(p)), c.limit+1-c.read)])
	c.read, c.pending = c.read+int64(n), append(c.pending, p[:n]...)
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = unreadable(err)
	}
	return n, err
}

// lineAt takes offsets that never go down.
func (c *lineCounter) lineAt(offset int64) int {
	n := max(0, min(len(c.pending), len(c.pending)-int(c.read-offset)))
	passed := c.pending[:n]
	c.line += bytes.Count(passed, []byte("\n")) + bytes.Count(passed, []byte("\r")) - bytes.Count(passed, []byte("\r\n"))
	c.pending = c.pending[n:]
	return c.line
}

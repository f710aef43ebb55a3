package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// maxBlank is the longest run of empty rows: all that a worksheet can hold.
const maxBlank = 1 << 20

var errTooBlank = fmt.Errorf("more than %d rows in a row are empty, which is the limit: remove them", maxBlank)

// lineReader splits text at LF, CRLF and CR.
type lineReader struct {
	in     input
	number int      // of the line that was last asked for
	again  []string // lines that were given back
	buffer []byte
}

// next returns a line without its end, or io.EOF.
func (r *lineReader) next() (string, error) {
	if r.number++; len(r.again) > 0 {
		line := r.again[0]
		r.again = r.again[1:]
		return line, nil
	}
	for r.buffer = r.buffer[:0]; len(r.buffer) <= MaxRow; {
		if _, err := r.in.Peek(1); errors.Is(err, io.EOF) && len(r.buffer) > 0 {
			return r.finish()
		} else if errors.Is(err, io.EOF) {
			return "", io.EOF
		} else if err != nil {
			return "", unreadable(err)
		}
		chunk, _ := r.in.Peek(r.in.Buffered())
		end := bytes.IndexAny(chunk, "\r\n")
		if end < 0 {
			r.buffer = append(r.buffer, chunk...)
			_, _ = r.in.Discard(len(chunk))
			continue
		}
		r.buffer = append(r.buffer, chunk[:end]...)
		_, _ = r.in.Discard(end)
		if pair, _ := r.in.Peek(2); string(pair) == "\r\n" {
			_, _ = r.in.Discard(1)
		}
		_, _ = r.in.Discard(1)
		return r.finish()
	}
	return "", errRowTooLarge
}

// finish also drops the byte order marks that joining files leaves behind.
func (r *lineReader) finish() (string, error) {
	line, err := r.in.repair(r.buffer)
	return strings.TrimPrefix(string(line), "\uFEFF"), err
}

// unread gives back the lines that were read last.
func (r *lineReader) unread(lines []string) {
	if len(lines) > 0 {
		r.again, r.number = append(lines, r.again...), r.number-len(lines)
	}
}

// readLines makes a prompt of each line that is not blank.
func readLines(in input, emit emit) error {
	for lines, last := (&lineReader{in: in}), 0; ; {
		line, err := lines.next()
		switch line = strings.TrimRightFunc(line, unicode.IsSpace); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return at(in.place(lines.number), err)
		case lines.number-last > maxBlank:
			return at(in.place(lines.number), errTooBlank)
		case line != "":
			last = lines.number
			if err := emit(Row{append(appendString([]byte(`{"prompt":`), line), '}'), in.place(last)}); err != nil {
				return err
			}
		}
	}
}

// Package pyjson writes JSON as Python's json.dumps does with ensure_ascii=False.
//
// It differs where Python would lose something or write what is not JSON: a key that
// repeats is kept, a number too large for a float stays as it was written, and half a
// surrogate pair becomes U+FFFD.
package pyjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/volley/volley/internal/jsontext"
)

// Marshal returns v on one line. A float64 with no fraction comes out as an
// integer, as encoding/json writes it: use [Float] for a value that must stay a float.
func Marshal(v any) ([]byte, error) {
	data, err := jsontext.Marshal(v)
	if err != nil {
		return nil, err
	}
	return respell(data), nil
}

// MarshalIndent is [Marshal] with Python's indent=2.
func MarshalIndent(v any) ([]byte, error) {
	data, err := Marshal(v)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = json.Indent(&out, data, "", "  ")
	return out.Bytes(), err
}

// Reformat returns JSON text on one line, with its keys in their order.
// To indent it, give it to [MarshalIndent] as a json.RawMessage.
func Reformat(data []byte) ([]byte, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return nil, err
	}
	return respell(compact.Bytes()), nil
}

// Float is a number that is written as Python writes a float: 1.0, never 1.
type Float float64

// MarshalJSON fails for NaN and the infinities.
func (f Float) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) {
		return nil, fmt.Errorf("JSON cannot hold %v", float64(f))
	}
	return appendFloat(nil, float64(f)), nil
}

// FormatFloat returns a finite number as Python's repr does.
func FormatFloat(f float64) string { return string(appendFloat(nil, f)) }

// respell takes valid JSON with no space in it.
func respell(data []byte) []byte {
	out := make([]byte, 0, len(data)+len(data)/8)
	for len(data) > 0 {
		n := 1
		switch c := data[0]; {
		case c == '"':
			for ; data[n] != '"'; n++ {
				if data[n] == '\\' {
					n++
				}
			}
			n++
			out = appendString(out, data[:n])
		case c == '-', '0' <= c && c <= '9':
			if n = bytes.IndexAny(data, ",]}"); n < 0 {
				n = len(data)
			}
			out = appendNumber(out, string(data[:n]))
		case c == ',', c == ':':
			out = append(out, c, ' ')
		default:
			out = append(out, c)
		}
		data = data[n:]
	}
	return out
}

func appendString(out, literal []byte) []byte {
	// Python writes every other escape as JSON's grammar leaves it.
	if !bytes.Contains(literal, []byte(`\u`)) && !bytes.Contains(literal, []byte(`\/`)) && utf8.Valid(literal) {
		return append(out, literal...)
	}
	var s string
	_ = json.Unmarshal(literal, &s)
	out = append(out, '"')
	for _, c := range []byte(s) {
		switch short := strings.IndexByte("\"\\\n\r\t\b\f", c); {
		case short >= 0:
			out = append(out, '\\', `"\nrtbf`[short])
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

func appendNumber(out []byte, literal string) []byte {
	if literal == "-0" {
		return append(out, '0')
	}
	if strings.ContainsAny(literal, ".eE") {
		if f, err := strconv.ParseFloat(literal, 64); err == nil {
			return appendFloat(out, f)
		}
	}
	return append(out, literal...)
}

func appendFloat(out []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case size != 0 && size < 1e-4, size >= 1e16:
		return strconv.AppendFloat(out, f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.AppendFloat(out, f, 'f', 1, 64)
	}
	return strconv.AppendFloat(out, f, 'f', -1, 64)
}

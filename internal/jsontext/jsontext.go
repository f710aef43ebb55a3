// Package jsontext writes JSON that people and models read, and reads JSON quickly.
package jsontext

import (
	"bytes"
	"encoding/json"
)

// Marshal is json.Marshal, except that <, > and & stay as they are.
func Marshal(v any) ([]byte, error) {
	line, err := Line(v)
	return bytes.TrimSuffix(line, []byte("\n")), err
}

// Line is Marshal with a newline at the end.
func Line(v any) ([]byte, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return buf.Bytes(), err
}

// String is Marshal for a value that always encodes: one without NaN or unchecked raw JSON.
func String(v any) string {
	data, err := Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

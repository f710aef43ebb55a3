package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/vm/runtime"
	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
)

// Scope gives names their values: the fields of a JSON object, and "row" for all of it.
type Scope struct {
	row    json.RawMessage
	fields map[string]json.RawMessage
}

// NewScope returns the scope of a JSON object.
func NewScope(object json.RawMessage) (*Scope, error) {
	s := &Scope{row: object}
	if !bytes.HasPrefix(object, []byte("{")) || !json.Valid(object) {
		return s, json.Unmarshal(object, &s.fields)
	}
	s.fields = map[string]json.RawMessage{}
	for name, value := range gjson.ParseBytes(object).ForEach {
		end := value.Index + len(value.Raw)
		s.fields[name.Str] = object[value.Index:end:end]
	}
	return s, nil
}

// With returns a copy of s in which name has a value, which must encode as JSON. A field
// of that name is still in "row".
func (s *Scope) With(name string, value any) *Scope {
	fields := map[string]json.RawMessage{}
	maps.Copy(fields, s.fields)
	fields[name] = json.RawMessage(jsontext.String(value))
	return &Scope{s.row, fields}
}

// Names returns the names of the fields, in order.
func (s *Scope) Names() []string { return slices.Sorted(maps.Keys(s.fields)) }

// Field returns a field as it was written, or nil.
func (s *Scope) Field(name string) json.RawMessage { return s.fields[name] }

func (s *Scope) lookup(name string) (json.RawMessage, error) {
	if value, ok := s.fields[name]; ok {
		return value, nil
	}
	if name == "row" {
		return s.row, nil
	}
	if value := s.Column(name); value != nil {
		return value, nil
	}
	return nil, missing(name, s.Names())
}

// Fold returns what is left of a column's name when its case and stray spaces are forgiven.
func Fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Column is Field, except that it also finds the one field whose name folds to the same.
func (s *Scope) Column(name string) (found json.RawMessage) {
	if value, ok := s.fields[name]; ok {
		return value
	}
	name = strings.TrimSpace(name)
	for other, value := range s.fields {
		if !strings.EqualFold(strings.TrimSpace(other), name) {
			continue
		}
		if found != nil {
			return nil
		}
		found = value
	}
	return found
}

func missing(name string, names []string) error {
	return fmt.Errorf("there is no %q: %s (write `%s ?? default` where it may be absent)", name, text.Suggest(name, names), text.Line(name, 40))
}

// get replaces every lookup in an expression. Its arguments are an object, a key,
// and whether a missing key gives nil rather than an error.
func get(args ...any) (any, error) {
	value, err := fetch(args[0], args[1])
	if lenient, _ := args[2].(bool); err != nil && lenient {
		return nil, nil
	}
	return value, err
}

func fetch(object, key any) (value any, err error) {
	name, _ := key.(string)
	switch object := object.(type) {
	case *Scope:
		raw, err := object.lookup(name)
		if err != nil {
			return nil, err
		}
		return decode(raw)
	case map[string]any:
		if value, ok := object[name]; ok {
			return value, nil
		}
		for _, other := range slices.Sorted(maps.Keys(object)) {
			if Fold(other) == Fold(name) {
				return object[other], nil
			}
		}
		return nil, missing(fmt.Sprint(key), slices.Sorted(maps.Keys(object)))
	case nil:
		return nil, fmt.Errorf("null has no %v", key)
	}
	defer func() {
		if problem := recover(); problem != nil { // that is how Fetch reports a bad index
			err = fmt.Errorf("%v", problem)
		}
	}()
	return runtime.Fetch(object, key), nil
}

// asNumber reads a table's cell, which is always text, for a comparison with a number.
func asNumber(args ...any) (any, error) {
	if cell, ok := args[0].(string); ok {
		if n, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil {
			return n, nil
		}
	}
	return args[0], nil
}

// decode keeps whole numbers whole, so that they print and compare exactly.
func decode(raw json.RawMessage) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return convertNumbers(value), err
}

func convertNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := strconv.Atoi(v.String()); err == nil {
			return n
		}
		f, _ := v.Float64()
		return f
	case []any:
		for i := range v {
			v[i] = convertNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = convertNumbers(v[key])
		}
	}
	return value
}

package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// signature is what a tool takes.
type signature struct {
	spec       trajectory.Tool
	parameters map[string]parameter
	required   []string
	counts     bool // its integers are 0 or more, are rounded up, and stop at a billion
}

type parameter struct {
	Type             any // only a single name is checked
	Minimum, Maximum *float64
}

func newSignature(name, description, schema string) *signature {
	var compact bytes.Buffer
	var parsed struct {
		Properties map[string]parameter
		Required   []string
	}
	if err := errors.Join(json.Compact(&compact, []byte(schema)), json.Unmarshal([]byte(schema), &parsed)); err != nil {
		panic(fmt.Errorf("the schema of the tool %s: %w", name, err))
	}
	spec := trajectory.Tool{Type: "function", Function: trajectory.Function{Name: name, Description: description, Parameters: compact.Bytes()}}
	return &signature{spec: spec, parameters: parsed.Properties, required: parsed.Required}
}

// check returns the arguments with each of the type that the schema names. It forgives an unknown one that is off.
func (s *signature) check(arguments json.RawMessage) ([]byte, error) {
	given, err := decode[map[string]json.RawMessage](arguments)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := string(given[name])
		switch p, known := s.parameters[name]; {
		case value == "null" || !known && (bare(value) == "false" || bare(value) == ""):
			delete(given, name)
		case !known:
			return nil, Mistakef("there is no argument %q: %s", text.Line(name, 40), text.Suggest(name, slices.Sorted(maps.Keys(s.parameters))))
		default:
			fitted, want := p.fit(value, s.counts)
			if given[name] = []byte(fitted); want != "" {
				return nil, Mistakef("%s must be %s", name, want)
			}
		}
	}
	for _, name := range s.required {
		if given[name] == nil {
			return nil, Mistakef("the argument %q is missing", name)
		}
	}
	return json.Marshal(given)
}

func bare(value string) string { return strings.ToLower(strings.Trim(value, `"`)) }

// fit returns a JSON value as the parameter takes it, or else what it must be.
func (p parameter) fit(value string, count bool) (fitted, want string) {
	switch kind, _ := p.Type.(string); {
	case kind == "integer" && count:
		if n, err := strconv.ParseFloat(bare(value), 64); err == nil && n >= 0 {
			return strconv.Itoa(int(min(n+0.999, 1e9))), ""
		}
		return "", "a whole number, 0 or more"
	case kind == "integer" || kind == "number":
		return p.fitNumber(bare(value), kind == "integer")
	case kind == "boolean":
		if value = bare(value); value != "true" && value != "false" {
			return "", "a boolean"
		}
	case kind == "string" && value[0] != '"':
		return "", "a string"
	case kind == "array" && value[0] != '[':
		return "", "a list"
	case kind == "object" && value[0] != '{':
		return "", "an object"
	}
	return value, ""
}

func (p parameter) fitNumber(written string, whole bool) (fitted, want string) {
	n, err := strconv.ParseFloat(written, 64)
	switch finite := err == nil && math.Abs(n) <= math.MaxFloat64; {
	case whole && (!finite || n != math.Trunc(n)):
		return "", "a whole number"
	case !finite:
		return "", "a number"
	case p.Minimum != nil && n < *p.Minimum:
		return "", "at least " + strconv.FormatFloat(*p.Minimum, 'f', -1, 64)
	case p.Maximum != nil && n > *p.Maximum:
		return "", "at most " + strconv.FormatFloat(*p.Maximum, 'f', -1, 64)
	case json.Valid([]byte(written)) && !strings.ContainsAny(written, ".e"): // it may have more digits than n
		return written, ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64), ""
}

// Package schemas checks JSON against a JSON Schema that a job gives.
package schemas

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/volley/volley/internal/text"
)

// noLoader keeps a schema from reading this machine's files, or the network.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to itself")
}

// Compile returns an error that reads on from the name of the key.
func Compile(source string) (*jsonschema.Schema, error) {
	const name = "urn:volley:schema"
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(source))
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err == nil {
		err = compiler.AddResource(name, document)
	}
	var schema *jsonschema.Schema
	if err == nil {
		schema, err = compiler.Compile(name)
	}
	if err != nil {
		return nil, fmt.Errorf("is no JSON Schema (%s): mend it", text.Line(err.Error(), 300))
	}
	return schema, nil
}

var vast = text.Pattern(`[:,\[\s]-?[\d.]+[eE][-+]?0*[1-9]\d{4}`)

// OutOfRange reports whether JSON has a vast exponent. The validator takes numbers exactly, so that would take for ever.
func OutOfRange(written string) bool { return vast().MatchString(" " + written) }

// Misfit says how JSON breaks a schema, in words that are the same each time, or returns "".
func Misfit(schema *jsonschema.Schema, written string) string {
	if OutOfRange(written) {
		return "a number is out of range"
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(written))
	if err == nil {
		err = schema.Validate(value)
	}
	if broken, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(reasons(broken)))), "; ")
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func reasons(broken *jsonschema.ValidationError) (all []string) {
	for _, cause := range broken.Causes {
		all = append(all, reasons(cause)...)
	}
	if all != nil {
		return all
	}
	if extra, ok := broken.ErrorKind.(*kind.AdditionalProperties); ok {
		slices.Sort(extra.Properties)
	}
	return []string{broken.Error()}
}

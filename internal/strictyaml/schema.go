package strictyaml

import (
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
)

// Hints tell [Schema] what types do not.
type Hints struct {
	Choices map[string][]string                 // by dotted path, in which lists have no index
	Shared  map[reflect.Type]string             // structs that recur, each with the path that stands for all
	Custom  map[reflect.Type]*jsonschema.Schema // of those that decode themselves; any other takes anything
}

// Schema describes the documents that Decode can lay over defaults, which points to a struct.
func Schema(defaults any, hints Hints) *jsonschema.Schema {
	b := builder{hints, &Document{root: &yaml.Node{}}, map[string]*jsonschema.Schema{}}
	_ = b.defaults.root.Encode(defaults) // or else none is shown
	root := b.describe(reflect.TypeOf(defaults), "")
	root.Schema, root.Defs = "https://json-schema.org/draft/2020-12/schema", b.defs
	return root
}

// OneOf returns the schema of a key that takes one of some names.
func OneOf(names []string) *jsonschema.Schema {
	s := &jsonschema.Schema{}
	for _, name := range names {
		s.Enum = append(s.Enum, name)
	}
	s.Enum = append(s.Enum, nil)
	return s
}

type builder struct {
	Hints
	defaults *Document
	defs     map[string]*jsonschema.Schema
}

func orNull(types ...string) *jsonschema.Schema {
	return &jsonschema.Schema{Types: append(types, "null")}
}

func (b builder) describe(t reflect.Type, path string) (s *jsonschema.Schema) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case b.Custom[t] != nil:
		return b.Custom[t].CloneSchemas()
	case t == reflect.TypeFor[yaml.Node]() || reflect.PointerTo(t).Implements(reflect.TypeFor[yaml.Unmarshaler]()):
		return &jsonschema.Schema{}
	case b.Shared[t] != "":
		if name := b.Shared[t]; b.defs[name] == nil {
			b.defs[name] = &jsonschema.Schema{} // for where it holds itself
			b.defs[name] = b.object(t, name)
		}
		return &jsonschema.Schema{Ref: "#/$defs/" + b.Shared[t]}
	case kind == reflect.Struct:
		return b.object(t, path)
	case kind == reflect.Map:
		s = orNull("object")
		s.AdditionalProperties = b.describe(t.Elem(), path)
	case kind == reflect.Slice:
		s = orNull("array")
		s.Items = b.describe(t.Elem(), path)
	case b.Choices[path] != nil:
		s = OneOf(b.Choices[path])
	case t == reflect.TypeFor[time.Duration]():
		s = orNull("string", "number")
		s.Description = "A duration, such as 90s or 1h30m, or a number of seconds"
	case kind == reflect.String: // 007 and true stay as typed
		s = orNull("string", "number", "boolean")
	case kind == reflect.Bool:
		s = orNull("boolean")
	case kind == reflect.Float64:
		s = orNull("number")
	default:
		s = orNull("integer")
	}
	return s
}

func (b builder) object(t reflect.Type, path string) *jsonschema.Schema {
	s := orNull("object")
	names, types := fields(t)
	s.Properties, s.PropertyOrder, s.AdditionalProperties = map[string]*jsonschema.Schema{}, names, &jsonschema.Schema{Not: &jsonschema.Schema{}}
	for i, name := range names {
		s.Properties[name] = b.describe(types[i], join(path, name))
		if usual := b.defaults.lookup(join(path, name)); usual != nil && usual.Value != "" {
			s.Properties[name].Default, _ = JSON(usual)
		}
	}
	return s
}

package strictyaml

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/internal/text"
)

// unparsed tags a value from Set, whose meaning depends on the type that it is for.
const unparsed = "!unparsed"

// Decode checks the document against the type of *out, and lays it over *out. A
// null leaves its value as it was. A duration may be a number of seconds.
func (d *Document) Decode(out any) error {
	if err := d.check(d.root, reflect.TypeOf(out).Elem(), "", d.name); err != nil {
		return err
	}
	if err := d.root.Decode(out); err != nil {
		return fmt.Errorf("%s: %w", d.name, err)
	}
	return nil
}

// place returns where a node was given. outer is the place of what holds it.
func (d *Document) place(node *yaml.Node, outer string) string {
	if origin, ok := d.origins[node]; ok || node.Line == 0 {
		return cmp.Or(origin, outer)
	}
	return fmt.Sprintf("%s:%d", d.name, node.Line)
}

func (d *Document) check(node *yaml.Node, t reflect.Type, path, outer string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	place := d.place(node, outer)
	if node.Tag == unparsed {
		settle(node, t)
	}
	if node.ShortTag() == "!!null" {
		return nil
	}
	d.places[path] = place
	wrong := func(want string) error {
		got := map[yaml.Kind]string{yaml.MappingNode: "a map", yaml.SequenceNode: "a list"}[node.Kind]
		if node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode {
			return fmt.Errorf(`%s: %s starts with {{, which YAML reads as a map: put it in quotes, like "{{ name }}"`, place, path)
		}
		return fmt.Errorf("%s: %s must be %s, not %s", place, cmp.Or(path, "the file"), want, cmp.Or(got, strconv.Quote(text.Line(node.Value, 40))))
	}
	_, custom := reflect.New(t).Interface().(yaml.Unmarshaler)
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[yaml.Node]():
		return nil
	case custom:
		if node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode {
			return wrong("")
		}
		if err := reflect.New(t).Interface().(yaml.Unmarshaler).UnmarshalYAML(node); err != nil {
			return fmt.Errorf("%s: %s: %s", place, path, text.Line(err.Error(), 300))
		}
		return nil
	case kind == reflect.Struct || kind == reflect.Map:
		if node.Kind != yaml.MappingNode {
			return wrong("a map" + example(t))
		}
		return d.checkMapping(node, t, path, place)
	case kind == reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return wrong("a list, in [ ] or with a - before each item")
		}
		for i, item := range node.Content {
			if err := d.check(item, t.Elem(), join(path, strconv.Itoa(i)), place); err != nil {
				return err
			}
		}
		return nil
	}
	if want := checkScalar(node, t); want != "" {
		return wrong(want)
	}
	return nil
}

// settle reads a value from Set as text or as YAML, by the type that it is for.
func settle(node *yaml.Node, t reflect.Type) {
	parsed, err := parse([]byte(node.Value))
	isTemplate := strings.HasPrefix(node.Value, "{{")
	isText := t.Kind() == reflect.String && !reflect.PointerTo(t).Implements(reflect.TypeFor[yaml.Unmarshaler]())
	if err != nil || isTemplate || isText && node.Value != "null" {
		node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
		return
	}
	unplace(parsed)
	*node = *parsed
}

// checkScalar returns what the node should have been, or "".
func checkScalar(node *yaml.Node, t reflect.Type) (want string) {
	want = map[reflect.Kind]string{reflect.String: "text", reflect.Bool: "true or false", reflect.Float64: "a number"}[t.Kind()]
	want = cmp.Or(want, "a whole number")
	switch {
	case t == reflect.TypeFor[time.Duration]():
		want = "a duration such as 20s or 1h30m"
		if _, err := strconv.ParseFloat(node.Value, 64); err == nil {
			node.Value += "s"
		}
		node.Tag = "!!str"
	case node.Tag == "!!binary": // as a flag's value that is not UTF-8 was stored
	case t.Kind() == reflect.String && node.Kind == yaml.ScalarNode: // 007 and 1.50 stay as typed
		node.Tag = "!!str"
	case want == "a whole number" && node.ShortTag() == "!!float":
		if f, err := strconv.ParseFloat(node.Value, 64); err != nil || f != float64(int64(f)) {
			return want
		}
	}
	if node.Kind != yaml.ScalarNode || node.Decode(reflect.New(t).Interface()) != nil {
		return want
	}
	return ""
}

func (d *Document) checkMapping(node *yaml.Node, t reflect.Type, path, place string) error {
	seen := map[string]bool{}
	var kept []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, value, at := pair[0], pair[1], d.place(pair[0], place)
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf(`%s: a key in %s starts with {{, which YAML reads as a map: put it in quotes`, at, cmp.Or(path, "the file"))
		}
		if seen[key.Value] {
			return fmt.Errorf("%s: %s is given twice: keep one", at, join(path, key.Value))
		}
		seen[key.Value], key.Tag = true, "!!str"
		var inner reflect.Type
		if t.Kind() == reflect.Map {
			inner = t.Elem()
		} else if names, types := fields(t); slices.Contains(names, key.Value) {
			inner = types[slices.Index(names, key.Value)]
		} else {
			return fmt.Errorf("%s: unknown key %q: %s", at, join(path, text.Line(key.Value, 60)), suggest(key.Value, t))
		}
		if err := d.check(value, inner, join(path, key.Value), at); err != nil {
			return err
		}
		if value.ShortTag() != "!!null" || t.Kind() == reflect.Map {
			kept = append(kept, key, value)
		}
	}
	node.Content = kept
	return nil
}

// fields returns the keys of a struct, and their types.
func fields(t reflect.Type) (names []string, types []reflect.Type) {
	for field := range t.Fields() {
		if name, options, _ := strings.Cut(field.Tag.Get("yaml"), ","); options == "inline" {
			innerNames, innerTypes := fields(field.Type)
			names, types = append(names, innerNames...), append(types, innerTypes...)
		} else if name != "" && name != "-" {
			names, types = append(names, name), append(types, field.Type)
		}
	}
	return names, types
}

// suggest also looks one level down, for a key that lost its indent.
func suggest(key string, t reflect.Type) string {
	names, types := fields(t)
	for i, inner := range types {
		if inner.Kind() == reflect.Struct {
			if innerNames, _ := fields(inner); slices.Contains(innerNames, key) || slices.Contains(innerNames, strings.TrimPrefix(key, names[i]+".")) {
				return fmt.Sprintf("did you mean %q, indented under %q?", strings.TrimPrefix(key, names[i]+"."), names[i])
			}
		}
	}
	return text.Suggest(key, names)
}

func example(t reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	names, _ := fields(t)
	return fmt.Sprintf(" such as {%s: ...}", names[0])
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

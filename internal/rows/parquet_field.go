package rows

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/volley/volley/internal/text"
)

// shape is how a field's content is written.
type shape int

const (
	asObject  shape = iota // its children, by name
	asScalar               // a leaf's value
	asChild                // its only child: the wrappers of lists and maps
	asMembers              // a map's entry: its first child is the key
)

// field is a node of a Parquet schema. It puts a value together from the levels of its leaves.
type field struct {
	name               string
	shape              shape
	children           []*field
	scalar             scalarFunc
	repeated           bool
	defined, repeating int // the levels at which it is present, and at which it goes on
	first, end         int // its leaves
}

// schemaWalk goes down the library's tree and the file's list of elements, which are in the same order.
type schemaWalk struct {
	elements []format.SchemaElement
	leaves   int
}

func (w *schemaWalk) field(c *parquet.Column) (*field, error) {
	if c.Depth() > maxDepth {
		return nil, errTooDeep
	}
	element := w.elements[0]
	w.elements = w.elements[1:]
	f := &field{name: text.Valid(c.Name()), repeated: c.Repeated(), defined: c.MaxDefinitionLevel(), repeating: c.MaxRepetitionLevel(), first: w.leaves}
	if c.Leaf() && c.Depth() > 0 {
		f.shape, f.scalar = asScalar, scalarOf(c.Type(), element)
		w.leaves++
	}
	for _, below := range c.Columns() {
		child, err := w.field(below)
		if err != nil {
			return nil, err
		}
		if child.end > child.first { // a group with no leaves stores nothing
			f.children = append(f.children, child)
		}
	}
	if f.end = w.leaves; c.Depth() == 0 || len(f.children) != 1 || !f.children[0].repeated {
		return f, nil
	}
	_, isList := element.LogicalType.Value.(*format.ListType)
	_, isMap := element.LogicalType.Value.(*format.MapType)
	old := func(t deprecated.ConvertedType) bool {
		return element.ConvertedType.Valid && element.ConvertedType.V == t
	}
	switch item := f.children[0]; {
	case isList || old(deprecated.List):
		// In the old form of two levels, the repeated field is itself the item.
		if f.shape = asChild; len(item.children) == 1 && !item.children[0].repeated && item.name != "array" && item.name != f.name+"_tuple" {
			item.shape = asChild
		}
	case isMap || old(deprecated.Map) || old(deprecated.MapKeyValue):
		if f.shape = asChild; len(item.children) == 2 {
			item.shape = asMembers
		}
	}
	return f, nil
}

// appendValue writes the field, where its parent is present.
func (f *field) appendValue(out []byte, columns []*column) ([]byte, error) {
	lead := columns[f.first]
	next, err := lead.peek()
	if err != nil {
		return nil, err
	}
	brackets := "[]"
	if f.shape == asMembers {
		brackets = "{}"
	}
	switch absent := next.DefinitionLevel() < f.defined; {
	case absent && f.repeated:
		return append(out, brackets...), f.skip(columns)
	case absent:
		return append(out, "null"...), f.skip(columns)
	case !f.repeated:
		return f.appendContent(out, columns)
	}
	for out = append(out, brackets[0]); ; out = append(out, ',') {
		if out, err = f.appendContent(out, columns); err != nil {
			return nil, err
		}
		if next, err = lead.peek(); errors.Is(err, io.EOF) || err == nil && next.RepetitionLevel() < f.repeating {
			return append(out, brackets[1]), nil
		} else if err != nil {
			return nil, err
		}
	}
}

// skip passes the one value that each leaf has for a field that is absent.
func (f *field) skip(columns []*column) error {
	for _, c := range columns[f.first:f.end] {
		if _, err := c.take(); err != nil {
			return err
		}
	}
	return nil
}

// appendContent writes one occurrence of the field.
func (f *field) appendContent(out []byte, columns []*column) (_ []byte, err error) {
	if len(out) > MaxRow {
		return nil, errRowTooLarge
	}
	switch f.shape {
	case asScalar:
		v, err := columns[f.first].take()
		if err != nil || v.IsNull() {
			return append(out, "null"...), err
		}
		return f.scalar(out, v), nil
	case asChild:
		return f.children[0].appendValue(out, columns)
	case asMembers:
		key, err := f.children[0].appendValue(nil, columns)
		if err != nil {
			return nil, err
		}
		if key[0] != '"' {
			key = appendString(nil, key)
		}
		return f.children[1].appendValue(append(append(out, key...), ':'), columns)
	}
	out = append(out, '{')
	for _, child := range f.children {
		if out, err = child.appendValue(append(appendString(out, child.name), ':'), columns); err != nil {
			return nil, err
		}
		out = append(out, ',')
	}
	return closeWith(out, '}'), nil
}

// Package strictyaml decodes YAML that people write. Each mistake is an error that
// names its line, and an unknown key comes with the nearest valid one.
package strictyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/charmap"

	"github.com/volley/volley/internal/jsontext"
)

// These bound what aliases can expand a document to. A value counts once more for each nodeBytes of its text.
const maxNodes, nodeBytes, maxDepth = 1_000_000, 64, 200

// Document is parsed YAML, which can be changed before it is decoded.
type Document struct {
	name    string
	root    *yaml.Node
	origins map[*yaml.Node]string // of the nodes that Set made
	places  map[string]string     // by path, once decoded
	parent  *Document             // that it was derived from, if any
}

// Parse reads one YAML or JSON document, which may be empty. name is for messages.
func Parse(name string, source []byte) (*Document, error) {
	d := &Document{name: name, origins: map[*yaml.Node]string{}, places: map[string]string{}}
	if !utf8.Valid(source) && !bytes.ContainsRune(source[:min(4, len(source))], 0) {
		source, _ = charmap.Windows1252.NewDecoder().Bytes(source)
	}
	var err error
	if d.root, err = parse(source); err != nil {
		if at := (*yaml.LoadError)(nil); errors.As(err, &at) && at.Mark.Line > 0 {
			return nil, fmt.Errorf("%s:%d: this is not valid YAML: %s (indent with spaces, and quote text that holds {{ or a colon)", name, at.Mark.Line, at.Message)
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return d, nil
}

// Derive returns a document that holds value. What Set does not change in it keeps the
// place that it had in d, which may be nil.
func (d *Document) Derive(value any) (*Document, error) {
	derived := &Document{name: "the job", root: &yaml.Node{}, origins: map[*yaml.Node]string{}, places: map[string]string{}, parent: d}
	if d != nil {
		derived.name = d.name
	}
	err := derived.root.Encode(value)
	unplace(derived.root)
	return derived, err
}

func unplace(node *yaml.Node) {
	node.Line = 0
	for _, child := range node.Content {
		unplace(child)
	}
}

// Value reads a value as YAML that is in no file. What is not valid YAML is text.
func Value(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	settle(node, reflect.TypeFor[any]())
	return node
}

func parse(source []byte) (*yaml.Node, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, errors.New("it holds more than one document: remove the --- between them")
	}
	budget := maxNodes
	return expand(document.Content[0], &budget, 0)
}

// expand copies a node with its aliases and merges resolved, so that nothing is shared.
func expand(node *yaml.Node, budget *int, depth int) (*yaml.Node, error) {
	if *budget -= 1 + len(node.Value)/nodeBytes; *budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("it has more than %d values, %d MB or %d levels, once its aliases are expanded: make it smaller", maxNodes, maxNodes*nodeBytes/1_000_000, maxDepth)
	}
	if node.Kind == yaml.AliasNode {
		return expand(node.Alias, budget, depth+1)
	}
	out := *node
	out.Anchor, out.Content = "", make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		var err error
		if out.Content[i], err = expand(child, budget, depth+1); err != nil {
			return nil, err
		}
	}
	if i := find(&out, "<<"); i >= 0 && out.Content[i-1].Tag == "!!merge" {
		merged := out.Content[i]
		out.Content = slices.Delete(out.Content, i-1, i+1)
		for _, source := range append([]*yaml.Node{merged}, merged.Content...) {
			for k := 0; source.Kind == yaml.MappingNode && (source == merged || merged.Kind == yaml.SequenceNode) && k < len(source.Content); k += 2 {
				if find(&out, source.Content[k].Value) < 0 {
					out.Content = append(out.Content, source.Content[k:k+2]...)
				}
			}
		}
	}
	return &out, nil
}

// find returns the index of key's value in a mapping, or -1.
func find(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i + 1
		}
	}
	return -1
}

// Set puts value at a dotted path, such as scorers.0.run. Where text is expected,
// value is that text, and elsewhere it is YAML. origin is for messages.
func (d *Document) Set(path, value, origin string) error {
	return d.SetNode(path, &yaml.Node{Kind: yaml.ScalarNode, Tag: unparsed, Value: value}, origin)
}

// SetNode is Set for a value that has been parsed. It takes a copy.
func (d *Document) SetNode(path string, value *yaml.Node, origin string) error {
	budget := maxNodes
	value, err := expand(value, &budget, 0)
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	node := d.root
	for key := range strings.SplitSeq(path, ".") {
		if node.Tag == unparsed { // it has parts, so it is no text
			settle(node, reflect.TypeFor[any]())
		}
		index, err := strconv.Atoi(key)
		if err == nil && node.Kind == yaml.ScalarNode {
			*node = yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
		}
		child := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		d.origins[child] = origin
		switch {
		case node.Kind == yaml.SequenceNode && (err != nil || index < 0 || index > len(node.Content)):
			return fmt.Errorf("%s: %q is not a place in a list of %d: count from 0", origin, key, len(node.Content))
		case node.Kind == yaml.SequenceNode && index == len(node.Content):
			node.Content = append(node.Content, child)
		case node.Kind == yaml.SequenceNode:
			child = node.Content[index]
		case find(node, key) >= 0:
			child = node.Content[find(node, key)]
		default:
			name := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}
			d.origins[name] = origin
			node.Kind, node.Tag, node.Value, node.Content = yaml.MappingNode, "!!map", "", append(node.Content, name, child)
		}
		node = child
	}
	*node = *value
	d.origins[node] = origin
	return nil
}

// Get returns the text at a dotted path of keys, or "".
func (d *Document) Get(path string) string {
	if node := d.lookup(path); node != nil && node.ShortTag() != "!!null" {
		return node.Value
	}
	return ""
}

// FromFile reports whether the file has a value at a dotted path of keys, and Set has not replaced it.
func (d *Document) FromFile(path string) bool {
	node := d.lookup(path)
	return node != nil && d.origins[node] == ""
}

func (d *Document) lookup(path string) *yaml.Node {
	node := d.root
	for key := range strings.SplitSeq(path, ".") {
		i := find(node, key)
		if i < 0 {
			return nil
		}
		node = node.Content[i]
	}
	return node
}

// Place says where the value at a dotted path was given, or "" if it was not.
// It works once the document has been decoded.
func (d *Document) Place(path string) string {
	if place := d.places[path]; d.parent == nil || place != d.name {
		return place
	}
	return d.parent.Place(path)
}

// Name returns what messages call the document.
func (d *Document) Name() string { return d.name }

// JSON converts a node, with its keys in the order that they were written.
func JSON(node *yaml.Node) (json.RawMessage, error) {
	if node.Kind == yaml.ScalarNode {
		if node.ShortTag() == "!!timestamp" {
			return jsontext.Marshal(node.Value)
		}
		var value any
		if err := node.Decode(&value); err != nil {
			return nil, err
		}
		return jsontext.Marshal(value)
	}
	out, end := []byte("["), byte(']')
	if node.Kind == yaml.MappingNode {
		out, end = []byte("{"), '}'
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			out = append(out, jsontext.String(child.Value)+":"...)
			continue
		}
		value, err := JSON(child)
		if err != nil {
			return nil, err
		}
		out = append(append(out, value...), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), end), nil
}

package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/internal/text"
)

var errTooManyValues = fmt.Errorf("the row has more than %d values once its aliases are expanded, which is the limit: use fewer aliases, or JSONL", maxValues)

// readYAML reads documents, each of them a row or a list of rows.
func readYAML(in input, emit emit) error {
	feed := &yamlFeed{lines: lineReader{in: in}}
	for decoder := yaml.NewDecoder(feed); ; {
		var document yaml.Node
		var syntax *yaml.LoadError
		switch err := decoder.Decode(&document); {
		case feed.err != nil:
			return at(in.place(feed.lines.number), feed.err)
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax) && syntax.Mark.Line > 0:
			return fmt.Errorf("%s: this is not valid YAML: %s (use plain spaces to indent and after a key, and quote text that holds a colon)", in.place(syntax.Mark.Line), syntax.Message)
		case err != nil:
			return fmt.Errorf("%s: this is not valid YAML (%w): mend it", in.name, err)
		}
		nodes := document.Content
		if len(nodes) == 1 && nodes[0].Kind == yaml.SequenceNode {
			nodes = nodes[0].Content
		}
		for _, node := range nodes {
			if node.ShortTag() == "!!null" && node.Value == "" {
				continue
			}
			row, err := yamlRow(node)
			if err != nil {
				return at(in.place(node.Line), err)
			}
			if err := emit(Row{row, in.place(node.Line)}); err != nil {
				return err
			}
		}
	}
}

// yamlFeed gives the parser UTF-8. It measures a document first, since the parser holds one whole, at many times its size.
type yamlFeed struct {
	lines    lineReader
	document bytes.Buffer
	err      error
}

func (f *yamlFeed) Read(p []byte) (int, error) {
	if f.document.Len() == 0 && f.err == nil {
		f.err = f.fill()
	}
	if f.err != nil {
		return 0, f.err
	}
	return f.document.Read(p)
}

// fill reads up to the next ---, which always starts a document.
func (f *yamlFeed) fill() error {
	for {
		line, err := f.lines.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case f.document.Len()+len(line) >= MaxRow:
			return fmt.Errorf("the YAML document is larger than %d MiB, which is the limit: put --- between the rows, or use JSONL", MaxRow>>20)
		}
		f.document.WriteString(line)
		f.document.WriteByte('\n')
		if line == "---" || strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "---\t") {
			return nil
		}
	}
}

func yamlRow(node *yaml.Node) ([]byte, error) {
	var w yamlWriter
	if err := w.write(node, 0); err != nil {
		return nil, err
	}
	if w.out[0] != '{' {
		return nil, fmt.Errorf(`the row is %s, not a map: write each row like "- prompt: ..."`, text.Line(string(w.out), 40))
	}
	return w.out, nil
}

// yamlWriter turns one row into JSON.
type yamlWriter struct {
	out    []byte
	values int
}

// visit counts a node against the limits, and returns what it stands for.
func (w *yamlWriter) visit(node *yaml.Node, depth int) (*yaml.Node, error) {
	switch w.values++; {
	case w.values > maxValues:
		return nil, errTooManyValues
	case depth > maxDepth:
		return nil, errTooDeep
	case len(w.out) > MaxRow:
		return nil, errRowTooLarge
	case node.Kind == yaml.AliasNode:
		return node.Alias, nil
	}
	return node, nil
}

func (w *yamlWriter) write(node *yaml.Node, depth int) error {
	node, err := w.visit(node, depth)
	if err != nil {
		return err
	}
	switch node.Kind {
	case yaml.MappingNode:
		w.out = append(w.out, '{')
		err = w.members(node, map[string]bool{}, depth)
		w.out = closeWith(w.out, '}')
	case yaml.SequenceNode:
		w.out = append(w.out, '[')
		for _, item := range node.Content {
			if err := w.write(item, depth+1); err != nil {
				return err
			}
			w.out = append(w.out, ',')
		}
		w.out = closeWith(w.out, ']')
	default:
		w.out = appendScalar(w.out, node)
	}
	return err
}

// members writes a map's own keys and then those that it merges in, except the ones already written.
func (w *yamlWriter) members(node *yaml.Node, written map[string]bool, depth int) error {
	var merged []*yaml.Node
	own := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := w.visit(pair[0], depth)
		if err != nil {
			return err
		}
		switch name := strings.TrimRight(key.Value, "\u00a0"); {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("the key on line %d is not text: quote a value that starts with {{", key.Line)
		case key.Tag == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, pair[1].Content...)
		case key.Tag == "!!merge":
			merged = append(merged, pair[1])
		case own[name]:
			return fmt.Errorf("the key %q comes again on line %d: remove one, or start the next row with a dash", text.Line(name, 60), key.Line)
		case !written[name]:
			own[name], written[name] = true, true
			w.out = append(appendString(w.out, name), ':')
			if err := w.write(pair[1], depth+1); err != nil {
				return err
			}
			w.out = append(w.out, ',')
		}
	}
	for _, source := range merged {
		source, err := w.visit(source, depth)
		if err == nil && source.Kind != yaml.MappingNode {
			err = fmt.Errorf("<< takes in the value on line %d, which is not a map: name a map", source.Line)
		}
		if err == nil {
			err = w.members(source, written, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// appendScalar keeps a value as it was typed: it is text, unless JSON spells it the same way.
func appendScalar(out []byte, node *yaml.Node) []byte {
	switch bare := node.Style == 0 || node.Style == yaml.TaggedStyle && node.Tag != "!!str"; {
	case bare && (node.Value == "" || node.Value == "~"):
		return append(out, "null"...)
	case bare && !strings.ContainsAny(node.Value, `"[{`) && json.Valid([]byte(node.Value)):
		return append(out, node.Value...)
	}
	return appendString(out, node.Value)
}

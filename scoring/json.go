package scoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/schemas"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// newJSON checks the answer against the schema, or against the target if there is no
// schema. A target that the scorer names itself counts as well as a schema.
func newJSON(config Config) (scorer, error) {
	targetOf, err := newTargeter(config)
	if err != nil {
		return nil, err
	}
	schemaOf, err := newSchema(string(config.Schema))
	return answerer(func(task *datasets.Task, output string) (trajectory.Score, error) {
		schema, err := schemaOf(task)
		if err != nil {
			return trajectory.Score{}, err
		}
		var same *jsonschema.Schema
		if schema == nil || config.Target != "" {
			if same, err = equalTo(targetOf(task, output)); err != nil {
				return trajectory.Score{}, err
			}
		}
		written := findJSON(output)
		if schemas.OutOfRange(written) {
			return verdict(false, "a number in the answer is out of range"), nil
		}
		if written == "" {
			return verdict(false, "no JSON in the answer"), nil
		}
		if why := misfit(schema, written); why != "" {
			return verdict(false, "it does not fit the schema: %s", text.Line(why, 500)), nil
		}
		if misfit(same, written) != "" {
			return verdict(false, "%s is not the target", text.Line(written, 200)), nil
		}
		return verdict(true, "the JSON is right"), nil
	}), err
}

// misfit finds none with no schema.
func misfit(schema *jsonschema.Schema, written string) string {
	if schema == nil {
		return ""
	}
	return schemas.Misfit(schema, written)
}

// equalTo returns a schema that only the target fits, whatever its order of keys or way of writing numbers.
func equalTo(target string, err error) (*jsonschema.Schema, error) {
	if err != nil {
		return nil, fmt.Errorf("%w; or give the scorer a schema", err)
	}
	if !json.Valid([]byte(target)) {
		return nil, fmt.Errorf("the target %q is not JSON: mend the row, or use another scorer", text.Line(target, 60))
	}
	return compileSchema(`{"const":` + target + "}")
}

func newSchema(source string) (func(*datasets.Task) (*jsonschema.Schema, error), error) {
	if !strings.HasPrefix(strings.TrimSpace(source), "{{") {
		var schema *jsonschema.Schema
		var err error
		if source != "" {
			schema, err = compileSchema(source)
		}
		return func(*datasets.Task) (*jsonschema.Schema, error) { return schema, nil }, err
	}
	own, err := parse("schema", source, expr.Parse)
	return func(task *datasets.Task) (*jsonschema.Schema, error) {
		rendered, err := own.of(task, "")
		if err != nil {
			return nil, err
		}
		return compileSchema(rendered)
	}, err
}

func compileSchema(source string) (*jsonschema.Schema, error) {
	compiled, err := schemas.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("schema %w", err)
	}
	return compiled, nil
}

var fenced = text.Pattern("(?s)```(?:json\\w*|JSON)?[ \t]*\r?\n(.*?)```")

var footnote = text.Pattern(`^\[\s*\d{0,2}\]$`)

// findJSON returns the JSON that a reply gives: all of it, its last fenced block, or
// else its last object or list. It never takes a part of some broken JSON for the whole.
func findJSON(reply string) (found string) {
	if json.Valid([]byte(reply)) {
		return reply
	}
	if blocks := fenced().FindAllStringSubmatch(reply, -1); blocks != nil {
		if last := blocks[len(blocks)-1][1]; json.Valid([]byte(last)) {
			return last
		}
	}
	for _, value := range bracketed(reply) {
		// After an object, a footnote's [1] or a list's [ ] is only prose.
		if !strings.HasPrefix(found, "{") || !footnote().MatchString(value) {
			found = value
		}
	}
	return found
}

// bracketed returns the outermost objects and lists in a text.
func bracketed(rest string) (all []string) {
	for {
		start := strings.IndexAny(rest, "{[")
		if start < 0 {
			return all
		}
		var value json.RawMessage
		rest = rest[start:]
		err := json.NewDecoder(strings.NewReader(rest)).Decode(&value)
		if broken, ok := errors.AsType[*json.SyntaxError](err); ok { // what was read up to there is part of the broken value
			rest = rest[max(closing(rest), int(broken.Offset)-1):]
		} else if err != nil {
			return all
		} else {
			all, rest = append(all, string(value)), rest[len(value):]
		}
	}
}

// closing returns the end of the brackets that s starts with, or the end of s.
func closing(s string) int {
	for i, depth := 0, 0; i < len(s); i++ {
		switch s[i] {
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Func makes a tool of a function. Its result goes to the model as JSON, and so does an error
// from [Mistakef]. Any other error ends the episode without a score, so use Mistakef for all that
// the model can cause, such as naming a file that is not in its sandbox.
//
// schema is the JSON Schema of an object, and Func panics if it cannot be read. A call is refused unless its
// arguments have the names in that schema's properties, their type, minimum and maximum, and all that are
// required. A number or a truth value in quotes is forgiven. Whatever else the schema says is for run to check.
func Func[A, R any](name, description, schema string, run func(context.Context, A) (R, error)) agent.Tool {
	return tool{newSignature(name, description, schema), func(ctx context.Context, arguments []byte) (any, error) {
		a, err := decode[A](arguments)
		if err != nil {
			return nil, err
		}
		return run(ctx, a)
	}}
}

// Mistakef returns an error for the model to read and act on.
func Mistakef(format string, args ...any) error { return mistake(fmt.Sprintf(format, args...)) }

type mistake string

func (m mistake) Error() string { return string(m) }

func decode[A any](arguments []byte) (a A, _ error) {
	if err := json.Unmarshal(arguments, &a); err != nil {
		return a, mistake(err.Error())
	}
	return a, nil
}

type tool struct {
	*signature
	run func(ctx context.Context, arguments []byte) (any, error)
}

func (t tool) Spec() trajectory.Tool { return t.spec }

func (t tool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	var result any
	checked, err := t.check(arguments)
	if err == nil {
		result, err = t.run(ctx, checked)
	}
	if errors.As(err, new(mistake)) {
		return agent.Problem("%s", text.Ends(err.Error(), 2000)), nil
	} else if err != nil {
		return "", err
	}
	encoded, err := jsontext.Marshal(result)
	return string(encoded), err
}

package format

import "github.com/volley/volley/internal/rollout"

// Tokens returns the format of rows that hold ids, and no conversation. It needs Sample.Tokens.
func Tokens() Format {
	return Format{Masks: true, shape: shapeOf(func(s Sample) (rollout.Row, error) {
		if s.Tokens == nil {
			return rollout.Row{}, unfit("it has no token ids")
		}
		return *s.Tokens, nil
	})}
}

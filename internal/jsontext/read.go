package jsontext

import (
	"bytes"
	"encoding/json"

	fast "github.com/segmentio/encoding/json"
)

// maxDepth is the nesting that encoding/json allows.
const maxDepth = 10_000

// Read is json.Unmarshal into a zero value, for what is decoded once a token or a record. It is
// several times as fast. Anything amiss is left to encoding/json, so the errors are that package's.
func Read[T any](data []byte, into *T) error {
	// The fast decoder sets no bound on its recursion.
	if len(data) < maxDepth || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) < maxDepth {
		if fast.Unmarshal(data, into) == nil {
			return nil
		}
		*into = *new(T)
	}
	return json.Unmarshal(data, into)
}

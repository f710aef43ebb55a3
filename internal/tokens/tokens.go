// Package tokens counts tokens in the o200k encoding, which is built in.
package tokens

import (
	"sync"

	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/format"
)

// frame is what a chat template spends around each message.
const frame = 5

var encoding = sync.OnceValue(codec.NewO200kBase)

// Counter counts messages as a typical chat template shows them.
type Counter struct{}

// Count returns the tokens of a message, its reasoning and its calls.
func (Counter) Count(message trajectory.Message) int { return frame + Text(format.Text(message)) }

// Tools returns the tokens that a list of tools takes in a prompt.
func Tools(tools []trajectory.Tool) int {
	if len(tools) == 0 {
		return 0
	}
	return frame + Text(jsontext.String(tools))
}

// Text returns the tokens of s.
func Text(s string) int {
	n, err := encoding().Count(s)
	if err != nil {
		return len(s) // no text has more tokens than bytes
	}
	return n
}

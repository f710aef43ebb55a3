// Package tokens counts the tokens of a conversation as a trainer will, by a model's
// own tokenizer and chat template, or else in an encoding that is built in.
package tokens

import (
	"iter"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/format"
)

// frame is what a typical chat template spends around each message.
const frame = 5

// Tokenizer is an encoding, and maybe a chat template. It is safe for concurrent use.
type Tokenizer struct {
	encoding encoding
	template *template
}

type encoding interface {
	encode(text string) []int
	decode(ids []int) (string, error)
	count(text string) int
	// pieces cuts text only where the cut changes no token.
	pieces(text string) iter.Seq[string]
}

// Encode returns the ids of text, with no token added at either end.
func (t *Tokenizer) Encode(text string) []int { return t.encoding.encode(text) }

// Decode returns the text of ids, special tokens included. Ids that stop within a
// character give the bytes that they have.
func (t *Tokenizer) Decode(ids []int) (string, error) { return t.encoding.decode(ids) }

// HasTemplate reports whether conversations are counted through a chat template.
func (t *Tokenizer) HasTemplate() bool { return t.template != nil }

// Count returns the tokens of a conversation as the chat template renders it, which
// it may refuse to do. With no template, it is the tokens of the tools' JSON and of
// each message with its tags, and five more for each.
func (t *Tokenizer) Count(messages []trajectory.Message, tools []trajectory.Tool) (int, error) {
	return t.Counter(tools)(messages)
}

// Counter returns Count for many versions of one conversation. The function remembers
// the text that it has met, and tokenises only what is new. It is for one goroutine.
func (t *Tokenizer) Counter(tools []trajectory.Tool) func([]trajectory.Message) (int, error) {
	known := map[string]int{}
	count := func(text string) (total int) {
		for piece := range t.encoding.pieces(text) {
			n, ok := known[piece]
			if !ok {
				n = t.encoding.count(piece)
				known[piece] = n
			}
			total += n
		}
		return total
	}
	if t.template != nil {
		render := t.template.renderer(tools)
		return func(messages []trajectory.Message) (int, error) {
			text, err := render(messages)
			return count(text), err
		}
	}
	fixed := 0
	if len(tools) > 0 {
		fixed = frame + count(jsontext.String(tools))
	}
	return func(messages []trajectory.Message) (int, error) {
		total := fixed
		for _, m := range messages {
			text := format.Text(m)
			n, ok := known[text]
			if !ok {
				n = count(text)
				known[text] = n
			}
			total += frame + n
		}
		return total, nil
	}
}

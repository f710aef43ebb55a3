package tokens

import (
	"fmt"
	"iter"
	"sync"

	"github.com/tiktoken-go/tokenizer/codec"
)

// embeddedCodecs are built at first use, which takes a while.
var embeddedCodecs = map[string]func() *codec.Codec{
	"o200k":  sync.OnceValue(codec.NewO200kBase),
	"cl100k": sync.OnceValue(codec.NewCl100kBase),
}

// embedded is one of OpenAI's encodings. Its codec fails only under a time limit or a
// strict mode, and has neither.
type embedded struct{ codec *codec.Codec }

func (e embedded) encode(text string) []int {
	ids, _, _ := e.codec.Encode(text)
	return convert[int](ids)
}

func (e embedded) count(text string) int {
	n, _ := e.codec.Count(text)
	return n
}

func (e embedded) decode(ids []int) (string, error) {
	text, err := e.codec.Decode(convert[uint](ids))
	if err != nil {
		return "", fmt.Errorf("an id is not in the vocabulary: %w", err)
	}
	return text, nil
}

// pieces cuts before a space that follows a visible ASCII character, and before a line that starts with one. Both
// encodings end a token there, except that o200k may join a slash to the line before. Words come again and again, and
// looking one up is far cheaper than the codec.
func (embedded) pieces(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i := 1; i < len(text); i++ {
			if before, c := text[i-1], text[i]; c == ' ' && visible(before) || before == '\n' && visible(c) && c != '/' {
				if !yield(text[start:i]) {
					return
				}
				start = i
			}
		}
		yield(text[start:])
	}
}

func visible(c byte) bool { return c > ' ' && c <= '~' }

func convert[To, From int | uint | int32](ids []From) []To {
	converted := make([]To, len(ids))
	for i, id := range ids {
		converted[i] = To(id)
	}
	return converted
}

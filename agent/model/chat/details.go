package chat

import (
	"encoding/json"
	"strings"

	"github.com/volley/volley/agent/model/internal/wire"
	"github.com/volley/volley/internal/jsontext"
)

// details joins the streamed pieces of OpenRouter's reasoning_details. Fields that
// it does not know are kept, since all of them must go back.
type details []*detail

type detail struct {
	fields map[string]json.RawMessage
	key    string // the field that holds its text, if it has one
	text   strings.Builder
}

func (d *details) add(piece map[string]json.RawMessage) {
	key := map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}[string(piece["type"])]
	var text string
	_ = json.Unmarshal(piece[key], &text) // a piece may have only a signature
	var last *detail
	if len(*d) > 0 {
		last = (*d)[len(*d)-1]
	}
	// A signature closes a block, so text after one starts the next.
	if last == nil || key == "" || last.key != key || text != "" && wire.IsSet(last.fields["signature"]) {
		last = &detail{fields: map[string]json.RawMessage{}, key: key}
		*d = append(*d, last)
	}
	last.text.WriteString(text)
	for name, value := range piece {
		if !wire.IsSet(last.fields[name]) {
			last.fields[name] = value
		}
	}
}

// finish returns the blocks to send back, and all of their text.
func (d details) finish() (blocks []json.RawMessage, text string) {
	for _, block := range d {
		if block.key != "" {
			block.fields[block.key] = json.RawMessage(jsontext.String(block.text.String()))
		}
		blocks, text = append(blocks, json.RawMessage(jsontext.String(block.fields))), text+block.text.String()
	}
	return blocks, text
}

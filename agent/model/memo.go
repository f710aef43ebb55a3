package model

import (
	"slices"

	"github.com/volley/volley/trajectory"
)

// A Memo remembers how the messages of one conversation were encoded, and which key it uses. The zero
// value is ready to use, by one call at a time.
type Memo struct {
	owner    any
	messages []trajectory.Message
	encoded  [][]byte
	key      *pooledKey
}

// Encode returns the encoding of each message, and calls encode only for those
// that it has not seen in that place from that owner. A nil Memo remembers nothing.
func (m *Memo) Encode(owner any, messages []trajectory.Message, encode func(*trajectory.Message) []byte) [][]byte {
	if m == nil {
		m = &Memo{}
	}
	known := 0
	for m.owner == owner && known < min(len(messages), len(m.messages)) && same(&messages[known], &m.messages[known]) {
		known++
	}
	m.owner, m.messages, m.encoded = owner, append(m.messages[:known], messages[known:]...), m.encoded[:known]
	for i := known; i < len(messages); i++ {
		m.encoded = append(m.encoded, encode(&messages[i]))
	}
	return m.encoded
}

// same is quick for a message and its copy, whose strings share their bytes.
func same(a, b *trajectory.Message) bool {
	return a.Role == b.Role && a.Content == b.Content && a.Reasoning == b.Reasoning &&
		a.ToolCallID == b.ToolCallID && slices.Equal(a.ToolCalls, b.ToolCalls) && sameNative(a.Native, b.Native)
}

func sameNative(a, b *trajectory.Native) bool {
	return a == b || a != nil && b != nil && a.API == b.API && a.Model == b.Model && a.ReasoningField == b.ReasoningField && slices.Equal(a.Items, b.Items)
}

package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
)

// render returns what the model sees of an answer. Most servers give their structured content as text too, and it gets only one.
func (s *Session) render(answer *sdk.CallToolResult) string {
	var parts []string
	for _, content := range answer.Content {
		parts = append(parts, asText(content))
	}
	words, structured := strings.Join(parts, "\n"), ""
	if answer.StructuredContent != nil {
		structured = jsontext.String(answer.StructuredContent)
	}
	if answer.IsError {
		return agent.Problem("%s", s.bound(cmp.Or(words, structured, "the call failed"), s.place.MaxOutput))
	}
	var shown struct {
		Result     json.RawMessage `json:"result"`
		Structured json.RawMessage `json:"structured,omitempty"`
	}
	switch {
	case words == "" || len(parts) == 1 && isDocument(words):
		shown.Result = s.value(cmp.Or(words, structured), s.place.MaxOutput)
	case structured == "" || onlyWraps(answer.StructuredContent, words):
		shown.Result = s.value(words, s.place.MaxOutput)
	default:
		shown.Result = s.value(words, s.place.MaxOutput/2)
		shown.Structured = s.value(structured, s.place.MaxOutput-min(len(words), s.place.MaxOutput/2))
	}
	return jsontext.String(shown)
}

// onlyWraps reports whether structured content is an object with just those words in it.
func onlyWraps(structured any, words string) bool {
	object, _ := structured.(map[string]any)
	for _, value := range object {
		return len(object) == 1 && value == any(words)
	}
	return false
}

// value keeps JSON as JSON, unless it has to be cut.
func (s *Session) value(said string, limit int) json.RawMessage {
	if said = s.bound(said, limit); isDocument(said) {
		return json.RawMessage(said)
	}
	return json.RawMessage(jsontext.String(said))
}

func (s *Session) bound(said string, limit int) string {
	return text.Ends(text.Valid(s.mask(said)), limit)
}

func isDocument(s string) bool {
	s = strings.TrimSpace(s)
	return (strings.HasPrefix(s, "{") || strings.HasPrefix(s, "[")) && json.Valid([]byte(s))
}

// asText puts a marker in place of what is no text.
func asText(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return fmt.Sprintf("[image: %s, %d bytes]", c.MIMEType, len(c.Data))
	case *sdk.AudioContent:
		return fmt.Sprintf("[audio: %s, %d bytes]", c.MIMEType, len(c.Data))
	case *sdk.ResourceLink:
		return fmt.Sprintf("[link: %s]", text.Line(c.URI, 500))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && len(r.Blob) > 0 {
			return fmt.Sprintf("[resource: %s, %d bytes]", text.Line(r.URI, 500), len(r.Blob))
		} else if r != nil {
			return fmt.Sprintf("[resource: %s]\n%s", text.Line(r.URI, 500), r.Text)
		}
	}
	return "[content of another kind]"
}

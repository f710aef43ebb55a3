package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	maxTools       = 5000
	maxName        = 64
	maxDescription = 8 << 10
)

// list reads every page, and sorts the whole, since a server need not keep to one order.
func (s *Session) list(ctx context.Context) (all []*sdk.Tool, _ error) {
	for tool, err := range s.client.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if all = append(all, tool); len(all) > maxTools {
			break
		}
	}
	slices.SortFunc(all, func(a, b *sdk.Tool) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// offer keeps the tools that the filters leave.
func (s *Session) offer(listed []*sdk.Tool) error {
	if len(listed) > maxTools {
		return fmt.Errorf("lists more than %d tools", maxTools)
	}
	var names []string
	for _, t := range listed {
		names = append(names, t.Name)
		if (len(s.server.Include) == 0 || matches(s.server.Include, t.Name)) && !matches(s.server.Exclude, t.Name) {
			s.tools = append(s.tools, tool{s, t.Name, trajectory.Function{
				Name: nameFor(s.server.Name, t.Name), Parameters: parameters(t.InputSchema),
				Description: text.Head(text.Valid(s.mask(cmp.Or(t.Description, t.Title, t.Name))), maxDescription),
			}})
		}
	}
	// A misspelt exclusion must not leave a tool in the agent's hands.
	for _, glob := range slices.Concat(s.server.Include, s.server.Exclude) {
		if !slices.ContainsFunc(names, func(name string) bool { return matches([]string{glob}, name) }) {
			return fmt.Errorf("has no tool that the filter %q matches: %s", glob, text.Line(text.Suggest(glob, names), 1000))
		}
	}
	if len(s.tools) == 0 {
		return errors.New("has no tool that include and exclude leave")
	}
	return nil
}

// matches gives a slash no meaning of its own.
func matches(globs []string, name string) bool {
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(flat(glob), flat(name)) })
}

// nameFor returns a name that every provider takes, and Python too.
func nameFor(server, tool string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, "mcp_"+server+"_"+tool)
	if len(name) <= maxName && len(name) == len("mcp_"+server+"_"+tool) { // else it has lost what may tell it from another
		return name
	}
	sum := sha256.Sum256([]byte(tool))
	return fmt.Sprintf("%s_%x", text.Head(name, maxName-9), sum[:4])
}

// parameters adds what a server may leave out and a provider demands.
func parameters(given any) json.RawMessage {
	schema, ok := given.(map[string]any)
	if !ok {
		schema = map[string]any{}
	}
	if schema["type"] = "object"; schema["properties"] == nil {
		schema["properties"] = struct{}{}
	}
	delete(schema, "$schema")
	return json.RawMessage(jsontext.String(schema))
}

type tool struct {
	session  *Session
	own      string // the server's name for it
	function trajectory.Function
}

func (t tool) Spec() trajectory.Tool { return trajectory.Tool{Type: "function", Function: t.function} }

// Call stops the agent's clock, or a server that hangs would make the episode a scored timeout.
func (t tool) Call(ctx context.Context, arguments json.RawMessage) (result string, err error) {
	agent.CallerOf(ctx).OffClock(func() { result, err = t.session.call(ctx, t.own, arguments) })
	return result, err
}

func (s *Session) call(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
	if killed, err := s.killed(ctx); killed || err != nil {
		return agent.Problem("the server of this tool is gone: a command of yours has ended it"), err
	}
	var answer *sdk.CallToolResult
	err := s.within(ctx, func(ctx context.Context) (err error) {
		answer, err = s.client.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: arguments})
		return err
	})
	if refused := refusal(err); refused != nil {
		return agent.Problem("%s", s.bound(cmp.Or(refused.Message, "the server refused the call"), s.place.MaxOutput)), nil //nolint:nilerr // it is for the model
	} else if err != nil {
		return "", s.failure(ctx, "failed in a call of "+text.Line(name, 80), err)
	}
	return s.render(answer), nil
}

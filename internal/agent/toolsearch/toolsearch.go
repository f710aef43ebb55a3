// Package toolsearch lets a model find and call tools that are too many for requests to list.
package toolsearch

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Catalogue is the tools that can be found.
type Catalogue []trajectory.Function

// Tools returns tool_search and tool_describe, with which a model finds them.
func (c Catalogue) Tools() []agent.Tool {
	names := c.names()
	step := (len(names) + 23) / 24 // spread over the whole, so that each source shows
	var some []string
	for chunk := range slices.Chunk(names, max(step, 1)) {
		some = append(some, chunk[0])
	}
	return []agent.Tool{
		tools.Func("tool_search",
			fmt.Sprintf("Find tools by keywords, among %d more that you have, such as: %s. An empty query lists them all.", len(c), strings.Join(some, ", ")),
			`{"type": "object", "properties": {
				"query": {"type": "string"},
				"limit": {"type": "integer", "minimum": 0, "description": "8 by default, and at most 50."},
				"offset": {"type": "integer", "minimum": 0}
			}}`, c.search),
		tools.Func("tool_describe", "Get the whole description and the parameters of a tool that tool_search has found.",
			`{"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}`, c.describe),
	}
}

func (c Catalogue) names() (names []string) {
	for _, f := range c {
		names = append(names, f.Name)
	}
	return names
}

type toolQuery struct {
	Query  string `json:"query"`
	Limit  int    `json:"limit"`
	Offset int    `json:"offset"`
	Name   string `json:"name"`
}

type foundTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	score       float64
}

type foundTools struct {
	Tools []foundTool `json:"tools"`
	Total int         `json:"total"`
}

func (c Catalogue) search(_ context.Context, q toolQuery) (foundTools, error) {
	found, wanted := []foundTool{}, keywords(text.Head(q.Query, 1000))
	for i, score := range c.scores(wanted) {
		if c[i].Name == strings.TrimSpace(q.Query) {
			score = math.Inf(1)
		}
		if score > 0 || len(wanted) == 0 {
			found = append(found, foundTool{c[i].Name, text.Line(c[i].Description, 200), score})
		}
	}
	slices.SortStableFunc(found, func(a, b foundTool) int { return cmp.Compare(b.score, a.score) })
	page := found[min(q.Offset, len(found)):]
	return foundTools{page[:min(cmp.Or(q.Limit, 8), 50, len(page))], len(found)}, nil
}

// scores counts a word for more the fewer tools have it, and for most in a name.
func (c Catalogue) scores(wanted []string) []float64 {
	fields := make([][3][]string, len(c))
	for i, f := range c {
		fields[i] = [3][]string{keywords(string(f.Parameters)), keywords(f.Description), keywords(f.Name)}
	}
	scores := make([]float64, len(c))
	for _, word := range wanted {
		weights, having := make([]float64, len(c)), 0.0
		for i := range c {
			for rank, words := range fields[i] {
				if slices.ContainsFunc(words, func(own string) bool { return akin(own, word) }) {
					weights[i] += float64(int(1) << rank)
				}
			}
			having += min(weights[i], 1)
		}
		for i, weight := range weights {
			scores[i] += weight * math.Log(1+float64(len(c))/max(having, 1))
		}
	}
	return scores
}

// akin forgives an ending, and finds a word inside a script that has no spaces.
func akin(own, word string) bool {
	return own == word || min(len(own), len(word)) >= 4 && (strings.Contains(own, word) || strings.HasPrefix(word, own))
}

// keywords splits snake_case and camelCase too.
func keywords(s string) []string {
	var spaced strings.Builder
	last := ' '
	for _, r := range s {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (c Catalogue) describe(_ context.Context, q toolQuery) (trajectory.Function, error) {
	if i := slices.Index(c.names(), q.Name); i >= 0 {
		return c[i], nil
	}
	return trajectory.Function{}, tools.Mistakef("%s", notInCatalogue(q.Name, c.names()))
}

func notInCatalogue(name string, names []string) string {
	advice := "look for it with tool_search"
	if near := text.Nearest(text.Head(name, 80), names); near != "" {
		advice = fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Sprintf("there is no tool %q among those that tool_search finds: %s", text.Line(name, 80), advice)
}

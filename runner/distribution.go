package runner

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/internal/text"
)

// Share is a toolset, with the percentage of episodes that are to have it.
type Share struct {
	Toolset string
	Percent float64
}

// Distribution says how each episode's toolsets are drawn. In YAML it is a map, or a name from [Distributions].
type Distribution []Share

// Distributions returns Hermes Agent's, by name.
func Distributions() map[string]Distribution {
	const web, vision, image, terminal, file, moa, browser = "web", "vision", "image_gen", "terminal", "file", "moa", "browser"
	each := func(percent float64) (all Distribution) {
		for _, name := range []string{web, vision, image, terminal, file, moa, browser} {
			all = append(all, Share{name, percent})
		}
		return all
	}
	return map[string]Distribution{
		"default":        each(100),
		"balanced":       each(50),
		"image_gen":      {{image, 90}, {vision, 90}, {web, 55}, {terminal, 45}, {moa, 10}},
		"research":       {{web, 90}, {browser, 70}, {vision, 50}, {moa, 40}, {terminal, 10}},
		"science":        {{web, 94}, {terminal, 94}, {file, 94}, {vision, 65}, {browser, 50}, {image, 15}, {moa, 10}},
		"development":    {{terminal, 80}, {file, 80}, {moa, 60}, {web, 30}, {vision, 10}},
		"safe":           {{web, 80}, {browser, 70}, {vision, 60}, {image, 60}, {moa, 50}},
		"minimal":        {{web, 100}},
		"browser_only":   {{browser, 100}},
		"terminal_only":  {{terminal, 100}, {file, 100}},
		"terminal_web":   {{terminal, 100}, {file, 100}, {web, 100}},
		"creative":       {{image, 90}, {vision, 90}, {web, 30}},
		"reasoning":      {{moa, 90}, {web, 30}, {terminal, 20}},
		"browser_use":    {{browser, 100}, {web, 80}, {vision, 70}},
		"browser_tasks":  {{browser, 97}, {vision, 12}, {terminal, 15}},
		"terminal_tasks": {{terminal, 97}, {file, 97}, {web, 97}, {browser, 75}, {vision, 50}, {image, 10}},
		"mixed_tasks":    {{browser, 92}, {terminal, 92}, {file, 92}, {web, 35}, {vision, 15}, {image, 15}},
	}
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (d *Distribution) UnmarshalYAML(node *yaml.Node) error {
	if named := Distributions(); node.Kind == yaml.ScalarNode {
		if *d = named[node.Value]; *d == nil {
			return fmt.Errorf("there is none called %q: %s", node.Value, text.Suggest(node.Value, slices.Sorted(maps.Keys(named))))
		}
		return nil
	}
	if *d = nil; node.Kind != yaml.MappingNode || len(node.Content) == 0 {
		return errors.New("give a name, or percentages such as {terminal: 100, file: 50}")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		percent, err := strconv.ParseFloat(strings.TrimSuffix(pair[1].Value, "%"), 64)
		if err != nil || !(percent >= 0 && percent <= 100) || slices.ContainsFunc(*d, func(s Share) bool { return s.Toolset == pair[0].Value }) {
			return fmt.Errorf("%s must be given once, with a percentage from 0 to 100", pair[0].Value)
		}
		*d = append(*d, Share{pair[0].Value, percent})
	}
	return nil
}

// MarshalYAML implements [yaml.Marshaler].
func (d Distribution) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for _, share := range d {
		node.Content = append(node.Content, textNode(share.Toolset), &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(share.Percent)})
	}
	return node, nil
}

// settleDistribution leaves in it only what can be drawn, and makes the agent's toolsets those.
func (v *variant) settleDistribution() {
	a := &v.job.Agent
	if a.Distribution == nil {
		return
	}
	var kept Distribution
	var lacking []string
	own := v.options.Own.Toolsets
	known := and(Toolsets(), own)
	a.Toolsets = []string{}
	for _, share := range a.Distribution {
		switch {
		case !slices.Contains(known, share.Toolset):
			lacking = append(lacking, share.Toolset)
		case (share.Toolset == "web" || share.Toolset == "search") && own[share.Toolset].Tools == nil && a.Web.Service+a.Web.URL == "":
			lacking = append(lacking, share.Toolset+" (no search service is named)")
		case share.Percent > 0:
			kept, a.Toolsets = append(kept, share), append(a.Toolsets, share.Toolset)
		}
	}
	if a.Distribution = kept; lacking != nil {
		v.log("warning: left out of the draw: %s. volley's toolsets are %s%s",
			strings.Join(lacking, ", "), strings.Join(known, ", "), when(kept == nil, ", so the agent will have no tools"))
	}
}

// toolsetsOf draws each toolset on its own, and takes the first of the likeliest if none comes up.
// The variant plays no part, so that a sweep's sides get the same.
func (a *AgentConfig) toolsetsOf(taskID string, sample int) (drawn []string) {
	if len(a.Distribution) == 0 {
		return a.Toolsets
	}
	for _, share := range a.Distribution {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d:%d:%s:%s", a.DistributionSeed, sample, share.Toolset, taskID))
		if float64(binary.BigEndian.Uint32(sum[:]))/(1<<32)*100 < share.Percent {
			drawn = append(drawn, share.Toolset)
		}
	}
	if drawn == nil {
		return []string{slices.MaxFunc(a.Distribution, func(a, b Share) int { return cmp.Compare(a.Percent, b.Percent) }).Toolset}
	}
	return drawn
}

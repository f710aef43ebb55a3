package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/volley/volley/internal/agent/web"
	"github.com/volley/volley/internal/redact"
	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/compress"
	"github.com/volley/volley/trajectory/format"
)

// verdict is why an episode gives no row.
type verdict struct {
	reason Reason
	detail string
}

// converted is what became of an episode: all of its rows, or none.
type converted struct {
	episode
	partner *episode // the rejected side of a pair
	silent  bool     // it is some other episode's partner, and is counted with that one
	verdict *verdict

	rows    []format.Row
	fits    []compress.Result // one for each conversation in the rows
	sizes   []int             // of each context, before it was made to fit
	tokens  rollout.Stats
	secrets int
	repeats bool // some row trains again on a turn that another has
}

func (x *exporter) convert(ctx context.Context, e episode) (c converted, err error) {
	c.episode = e
	if c.verdict, err = x.decide(&c); c.verdict != nil || c.silent || err != nil {
		return c, err
	}
	if x.groups != nil {
		err = x.makeTokenRows(&c)
		return c, err
	}
	defer x.fitter.occupy()()
	err = x.makeRows(ctx, &c)
	if reason := reasonFor(err); reason != "" {
		c.verdict, c.rows, c.fits = &verdict{reason, err.Error()}, nil, nil
		return c, ctx.Err()
	}
	if err != nil {
		err = fmt.Errorf("task %q: %w", e.TaskID, err)
	}
	return c, err
}

// reasonFor returns "" unless err sets one episode aside, and lets the export go on.
func reasonFor(err error) Reason {
	switch {
	case errors.Is(err, compress.ErrSummary):
		return DroppedNoSummary
	case errors.Is(err, compress.ErrMalformed):
		return DroppedMalformed
	case errors.Is(err, compress.ErrTooLong), errors.Is(err, compress.ErrNoSummariser):
		return DroppedTooLong
	case errors.Is(err, format.ErrUnfit), errors.Is(err, errUncounted):
		return DroppedUnfit
	}
	return ""
}

// decide also finds the episode's partner.
func (x *exporter) decide(c *converted) (*verdict, error) {
	if x.choices == nil {
		v, err := x.filter.check(c.Record)
		return cmp.Or(v, x.unlabelled(c)), err
	}
	chosen := x.choices.byKey[c.key()]
	if chosen == nil || chosen.verdict != nil && chosen.verdict.reason == DroppedError && c.Error == nil {
		return late, nil
	}
	if c.silent = chosen.chosen != nil; chosen.rejected != nil {
		record, err := x.choices.waiting.Get(chosen.rejected.record)
		c.partner = &episode{record, chosen.rejected.from}
		return nil, err
	}
	return cmp.Or(chosen.verdict, x.unlabelled(c)), nil
}

func (x *exporter) unlabelled(c *converted) *verdict {
	if x.format.Labels && c.Reward == nil {
		return unscored
	}
	return nil
}

func (x *exporter) makeRows(ctx context.Context, c *converted) error {
	samples, err := x.samples(ctx, c.episode, c)
	if err == nil && c.partner != nil {
		var rejected []format.Sample
		if rejected, err = x.samples(ctx, *c.partner, c); err == nil && len(samples) > 0 && len(rejected) > 0 {
			samples[0].Rejected = &rejected[0]
		}
	}
	if err != nil {
		return err
	}
	for _, sample := range samples {
		row, err := x.format.Row(sample)
		if err != nil {
			return err
		}
		repeats := slices.ContainsFunc(sample.Messages, func(m trajectory.Message) bool { return m.Origin == trajectory.OriginContext })
		c.rows, c.repeats = append(c.rows, row), c.repeats || repeats && !x.format.Masks
	}
	return nil
}

// samples returns an episode's conversations, and notes in c how they were made.
func (x *exporter) samples(ctx context.Context, e episode, c *converted) (samples []format.Sample, err error) {
	if c.secrets += x.mask(e.Record); x.format.OnePerTask {
		return []format.Sample{x.shape(trajectory.Conversation{Tools: e.Tools}, e)}, nil
	}
	for i, agent := range e.Agents() {
		if i > 0 && (x.format.Pairs || len(agent.Steps) == 0) { // a pair is two conversations, and no more
			continue
		}
		if samples, err = x.addContexts(ctx, samples, episode{agent, e.from}, c); err != nil {
			return nil, err
		}
	}
	return samples, nil
}

func (x *exporter) addContexts(ctx context.Context, samples []format.Sample, e episode, c *converted) ([]format.Sample, error) {
	contexts, err := e.Conversations()
	if err != nil {
		return nil, fmt.Errorf("it %w: %w", compress.ErrMalformed, err)
	}
	for _, conversation := range contexts {
		sample := x.shape(conversation, e)
		fits := []compress.Result{{Messages: sample.Messages}}
		if x.fitter == nil {
			err = compress.Verify(sample.Messages)
		} else {
			fits, err = x.fitter.fit(ctx, e, sample)
			c.fits, c.sizes = append(c.fits, fits...), append(c.sizes, fits[0].Before)
		}
		if err != nil {
			return nil, err
		}
		for _, fit := range fits {
			if fit.Messages != nil { // else a dry run has left out its summary, and the whole stands in
				sample.Messages = fit.Messages
			}
			if x.Metadata {
				sample.Metadata = format.MetadataOf(e.Record, len(samples))
			}
			samples = append(samples, sample)
		}
	}
	return samples, nil
}

// shape applies the options that change a conversation's text.
func (x *exporter) shape(c trajectory.Conversation, e episode) format.Sample {
	s := format.Sample{Messages: c.Messages, Tools: c.Tools, Record: e.Record, InlineReasoning: x.Reasoning == inline}
	s.Passed = e.Reward != nil && e.job().Passes(*e.Reward)
	if x.Reasoning == drop {
		s = s.WithoutReasoning()
	}
	switch x.System {
	case keep:
		return s
	case drop:
		return s.WithoutSystem()
	}
	return s.WithSystem(x.System)
}

// newRedactor knows the values that the runs' own key variables have now.
func (x *exporter) newRedactor() (*redact.Redactor, error) {
	var values []string
	for _, name := range x.RedactEnv {
		if values = append(values, os.Getenv(name)); len(os.Getenv(name)) < redact.MinLength {
			return nil, fmt.Errorf("--redact-env must name a variable that holds at least %d characters: export the secret, and give the variable's name", redact.MinLength)
		}
	}
	for _, s := range x.sources {
		for _, job := range s.jobs {
			values = append(values, os.Getenv(web.KeyVariable(job.Agent.Web)))
			for _, name := range job.Model.APIKeyEnv {
				values = append(values, strings.Split(os.Getenv(name), ",")...)
			}
			for _, name := range job.Sandbox.PassEnv {
				if upper := strings.ToUpper(name); slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASS"}, func(word string) bool { return strings.Contains(upper, word) }) {
					values = append(values, os.Getenv(name))
				}
			}
		}
	}
	return redact.New(values...), nil
}

// mask counts a record's secrets, and masks them in this copy of it if that was asked for.
func (x *exporter) mask(r *trajectory.Record) (found int) {
	clean := func(s *string) {
		masked, n := x.redactor.Text(*s)
		if found += n; x.Redact {
			*s = masked
		}
	}
	for _, child := range r.Children {
		found += x.mask(child)
	}
	for i := range r.Messages {
		m := &r.Messages[i]
		clean(&m.Content)
		clean(&m.Reasoning)
		for k := range m.ToolCalls {
			clean(&m.ToolCalls[k].Function.Arguments)
		}
	}
	if r.Patch != nil && x.format.OnePerTask {
		clean(r.Patch)
	}
	return found
}

func (e episode) hasModel() bool { return !e.Scripted && e.Model != "oracle" && e.Model != "noop" }

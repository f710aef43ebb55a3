package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/trajectory/format"
)

// group is the scored episodes of one run that are measured against each other.
type group struct {
	name     string
	baseline rollout.Baseline
}

// findGroups returns the group of each scored episode. It goes before any selection, since an advantage
// must say how an episode did against all that the policy gave, and not against those that were liked.
// Runs may be of different policies, so no group spans two.
func (x *exporter) findGroups(ctx context.Context) (map[hash]*group, error) {
	byEpisode, counts := map[hash]*group{}, &TokenCounts{}
	for _, s := range x.sources {
		byName, rewards := map[string]*group{}, map[*group][]float64{}
		for o, err := range s.folder.Outcomes() {
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			if s.jobs[o.Variant] == nil || !rollout.Counts(o) {
				continue
			}
			name := rollout.GroupOf(o)
			if len(x.sources) > 1 {
				name = fmt.Sprint(s.number, "/", name)
			}
			if byName[name] == nil {
				byName[name] = &group{name: name}
			}
			g := byName[name]
			byEpisode[s.key(o.ID)], rewards[g] = g, append(rewards[g], *o.Reward)
		}
		for g, all := range rewards {
			if g.baseline = rollout.NewBaseline(all, x.Normalise); g.baseline.Equal() {
				counts.EqualGroups++
			}
		}
		counts.Groups += len(byName)
	}
	x.manifest.Tokens = counts
	return byEpisode, nil
}

// makeTokenRows gives a selected episode its rows, or else its verdict.
func (x *exporter) makeTokenRows(c *converted) error {
	g := x.groups[c.key()]
	if g == nil {
		if c.verdict = late; !rollout.Counts(&c.Outcome) {
			c.verdict = unscored
		}
		return nil
	}
	rows, stats, err := g.baseline.Rows(c.Record)
	switch {
	case errors.Is(err, rollout.ErrNoTokens):
		return fmt.Errorf("%s: %w: run the job with --set model.tokens=true, or choose another --format", c.from.folder.Dir(), err)
	case err != nil:
		c.verdict = &verdict{DroppedMalformed, err.Error()}
	case x.DropEqual && g.baseline.Equal():
		c.verdict = &verdict{DroppedEqual, "no other reward in its group differs"}
	case len(rows) == 0:
		c.verdict = &verdict{DroppedUnfit, "the model sampled nothing"}
	}
	if c.verdict != nil {
		return nil
	}
	c.tokens, c.secrets = stats, x.mask(c.Record)
	for _, row := range rows {
		row.Group = g.name
		encoded, err := x.format.Row(format.Sample{Tokens: &row})
		if err != nil {
			return err
		}
		c.rows = append(c.rows, encoded)
	}
	return nil
}

// checkTokens refuses the options that ids cannot follow.
func (o *Options) checkTokens() error {
	const exact = " cannot apply to --format tokens, whose ids must stay as the model saw them: "
	switch {
	case o.Format != tokenFormat && (o.Normalise || o.DropEqual):
		return errors.New("--normalise and --drop-equal are about advantages, which only --format tokens has")
	case o.Format != tokenFormat:
	case o.Compress != nil:
		return errors.New("compress" + exact + "use `volley export`, and keep rows short with model.context_window")
	case o.System != keep:
		return errors.New("--system" + exact + "change agent.system, and run the job again")
	case o.Reasoning != keep:
		return errors.New("--reasoning" + exact + "leave it out")
	case o.Redact:
		return errors.New("--redact" + exact + "drop the episodes that hold a secret with --where")
	case o.Metadata:
		return errors.New("--metadata adds nothing to --format tokens, whose rows name their episode: leave it out")
	}
	return nil
}

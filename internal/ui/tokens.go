package ui

import (
	"errors"
	"fmt"
	"slices"

	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// A Decoder spells out token ids.
type Decoder func(ids []int) (string, error)

// showTokens prints which of an episode's text carries loss. With a decoder, that is the text of its rows' own
// ids. Without, it is the transcript with its messages marked.
func showTokens(p printer, r *trajectory.Record, decode Decoder) error {
	rows, stats, err := rollout.Baseline{}.Rows(r)
	if errors.Is(err, rollout.ErrNoTokens) {
		return fmt.Errorf("%w: run the job with --set model.tokens=true", err)
	} else if err != nil {
		return err
	}
	if p.title(r); decode == nil || len(rows) == 0 {
		loss := rollout.Loss(r)
		p.messages(r, func(message int) string { return lossMark(loss[message] > 0, loss[message]) })
	}
	for _, row := range rows {
		trained := 0
		for _, mask := range row.LossMask {
			trained += int(mask)
		}
		p.section(fmt.Sprintf("row %d: %s, %d with loss", row.Part, text.Count(len(row.InputIDs), "token"), trained), "")
		if err := p.spans(row, decode); err != nil {
			return fmt.Errorf("%w: name the tokenizer of the model that was run", err)
		}
	}
	if rollout.Counts(&r.Outcome) {
		p.section(fmt.Sprintf("%s in %s, with %s", text.Count(stats.Turns, "turn"), text.Count(len(rows), "row"), text.Count(stats.Breaks, "break")), "")
	} else {
		p.section("it has no reward, so it gives no row", "")
	}
	p.ending(r)
	return nil
}

func lossMark(loss bool, tokens int) string {
	switch {
	case loss:
		return "[loss, " + text.Count(tokens, "token") + "]"
	case tokens > 0:
		return "[masked, " + text.Count(tokens, "token") + "]"
	}
	return "[masked]"
}

// spans prints each run of a row's ids that are all masked, or all not.
func (p printer) spans(row rollout.Row, decode Decoder) error {
	for start, end := 0, 0; decode != nil && start < len(row.InputIDs); start = end {
		mask := row.LossMask[start]
		if end = start + slices.Index(row.LossMask[start:], 1-mask); end < start {
			end = len(row.InputIDs)
		}
		var ids []int
		for _, id := range row.InputIDs[start:end] {
			ids = append(ids, int(id))
		}
		spelt, err := decode(ids)
		if err != nil {
			return err
		}
		p.section(lossMark(mask == 1, len(ids)), text.Valid(spelt))
	}
	return nil
}

package export

import (
	"maps"
	"slices"

	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/compress"
)

// Manifest says what an export was made from, how, and what came of it.
type Manifest struct {
	Version     int                `json:"version"`
	Sources     []Source           `json:"sources"`
	Settings    Options            `json:"settings"`
	Counts      Counts             `json:"counts"`
	Compression *CompressionCounts `json:"compression,omitempty"`
	Tokens      *TokenCounts       `json:"tokens,omitempty"`
	Files       []File             `json:"files"`
}

// Source is a run that was read.
type Source struct {
	Run      string `json:"run"`
	Planned  int    `json:"planned"`
	Episodes int    `json:"episodes"` // finished or in error
}

// Counts account for every episode: Episodes = Kept + Dropped, and Dropped is the sum of DroppedBy.
type Counts struct {
	Episodes  int            `json:"episodes"`
	Kept      int            `json:"kept"`
	Dropped   int            `json:"dropped"`
	DroppedBy map[Reason]int `json:"dropped_by"`
	// Rows differs from Kept where an episode gives several, or two give one pair.
	Rows           int `json:"rows"`
	ValidationRows int `json:"validation_rows"` // among them

	// Of the episodes that were kept:
	WithSecrets int `json:"with_secrets"` // masked, if that was asked for
	NoModel     int `json:"no_model"`     // scripted, or an oracle's or noop's
	Repeating   int `json:"repeating"`    // with a turn that the format trains in two rows
}

// Reason is why an episode gave no row.
type Reason string

// The reasons. The first six are choices, and the rest were set aside.
const (
	DroppedWhere     Reason = "where"
	DroppedOverlap   Reason = "overlap"
	DroppedDuplicate Reason = "duplicate"
	DroppedNotBest   Reason = "not_best"
	DroppedUnpaired  Reason = "unpaired"
	DroppedEqual     Reason = "equal"
	DroppedError     Reason = "error"
	DroppedLate      Reason = "late"
	DroppedUnscored  Reason = "unscored"
	DroppedMalformed Reason = "malformed"
	DroppedUnfit     Reason = "unfit"
	DroppedTooLong   Reason = "too_long"
	DroppedNoSummary Reason = "no_summary"
)

// TokenCounts are those of the format tokens.
type TokenCounts struct {
	// Of the runs, before any selection:
	Groups      int `json:"groups"`
	EqualGroups int `json:"equal_groups"`
	// Of the episodes that were kept:
	Scored    int     `json:"scored"`
	Turns     int     `json:"turns"`
	FollowUps int     `json:"follow_ups"` // turns that came after another in their episode
	Breaks    int     `json:"breaks"`     // follow-ups that began a new row
	Sampled   int     `json:"sampled_tokens"`
	BreakRate float64 `json:"break_rate"`
}

// CompressionCounts say what it took to make the rows fit.
type CompressionCounts struct {
	ChatTemplate bool                  `json:"chat_template"` // whether the counts went through one
	Before       Sizes                 `json:"tokens_before"` // of each conversation that was selected
	After        Sizes                 `json:"tokens_after"`  // of each that was written
	Over         int                   `json:"over_budget"`   // before
	Steps        map[compress.Step]int `json:"steps"`         // how many rows took each
	Summaries    Summaries             `json:"summaries"`
	// Carried and Guessed count the values that a kept call takes from removed text, by whether the row still shows them.
	Carried int `json:"values_carried"`
	Guessed int `json:"values_guessed"`
}

// Summaries counts those that were not in the cache. In a dry run they are those that would be bought, and their usage is an estimate.
type Summaries struct {
	Bought int              `json:"bought"`
	Usage  trajectory.Usage `json:"usage"`
}

// Sizes is a distribution of token counts.
type Sizes struct {
	Total int `json:"total"`
	Min   int `json:"min"`
	P50   int `json:"p50"`
	P90   int `json:"p90"`
	P99   int `json:"p99"`
	Max   int `json:"max"`
}

// sizesOf takes how often each size came.
func sizesOf(times map[int]int) (s Sizes) {
	n, seen := 0, 0
	for size, count := range times {
		n, s.Total = n+count, s.Total+size*count
	}
	for _, size := range slices.Sorted(maps.Keys(times)) {
		for percent, figure := range map[int]*int{0: &s.Min, 50: &s.P50, 90: &s.P90, 99: &s.P99, 100: &s.Max} {
			if seen == 0 || 100*seen < percent*n {
				*figure = size
			}
		}
		seen += times[size]
	}
	return s
}

// File is one of the files that were written.
type File struct {
	Role string `json:"role"` // train, validation, dropped or warnings
	Name string `json:"name"` // in the manifest's folder
	Rows int    `json:"rows"`
}

func newManifest(options Options) *Manifest {
	return &Manifest{Version: trajectory.Version, Settings: options, Counts: Counts{DroppedBy: map[Reason]int{}}, Files: []File{}}
}

// Package harvest gathers the skills and notes of well-scored episodes into a folder, for a later run to start from.
package harvest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/volley/volley/internal/agent/memory"
	"github.com/volley/volley/internal/agent/skills"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/trajectory"
)

// Options say what is gathered, and where it goes.
type Options struct {
	Out string // a folder that is new or empty
	// Where chooses the episodes. If it is empty, they are those that passed.
	Where      string
	Similarity float64 // the share of common text that makes a duplicate
	MaxSkills  int     // how many new ones are taken
	Log        func(line string)
}

// Report says what was gathered. It is also written to the folder.
type Report struct {
	Episodes int    `json:"episodes"`
	Chosen   int    `json:"chosen"`
	Skills   []Item `json:"skills"`
	Notes    []Item `json:"notes"`
}

// Item is a skill or a note, with what became of it.
type Item struct {
	Name     string   `json:"name"` // of a note, its text
	Target   string   `json:"target,omitempty"`
	Fate     Fate     `json:"fate"`
	Episodes []Source `json:"episodes,omitempty"` // that wrote it or its like, the one whose version counts first
}

// Fate is what became of an item.
type Fate string

// The fates. The first three are in the folder.
const (
	Kept    Fate = "kept" // as the runs started with it
	Added   Fate = "added"
	Changed Fate = "changed"
	Removed Fate = "removed"
	NoRoom  Fate = "no_room"
)

// Source is an episode that an item came from.
type Source struct {
	Run     string   `json:"run"`
	Episode string   `json:"episode"`
	TaskID  string   `json:"task_id"`
	Reward  *float64 `json:"reward"`
}

// start is what a variant's episodes began with.
type start struct {
	skills    skills.Library
	notes     memory.Notes
	maxChars  int
	threshold float64
}

// lesson is what one chosen episode left.
type lesson struct {
	Source
	*start
	*trajectory.Learned
}

type harvester struct {
	Options
	where   *expr.Expr
	report  Report
	starts  []*start
	lessons []lesson
}

// Harvest writes skills, memory and harvest.json into a new folder: what the runs started with, as their chosen episodes left it.
func Harvest(ctx context.Context, runs []string, options Options) (_ *Report, err error) {
	h := &harvester{Options: options, report: Report{Skills: []Item{}, Notes: []Item{}}}
	switch {
	case h.Out == "":
		return nil, errors.New("--out is missing: name a new folder for the skills and notes")
	case !(h.Similarity > 0 && h.Similarity <= 1):
		return nil, errors.New("--similarity must be over 0, and at most 1")
	case h.MaxSkills < 0:
		return nil, errors.New("--max-skills must be 0 or more")
	case h.Where != "":
		if h.where, err = expr.Compile(h.Where); err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
	}
	if err := checkEmpty(h.Out); err != nil {
		return nil, err
	}
	for i, run := range runs {
		if slices.ContainsFunc(runs[:i], func(other string) bool { return sameFile(run, other) }) {
			continue
		}
		if err := h.read(ctx, run); err != nil {
			return nil, err
		}
	}
	if len(h.starts) == 0 {
		return nil, errors.New("no run had the toolset skills or memory, so there is nothing to gather")
	} else if h.report.Chosen == 0 {
		return nil, fmt.Errorf("of %d episodes none was chosen: loosen --where, which by default is 'reward >= the job's pass_threshold'", h.report.Episodes)
	}
	slices.SortStableFunc(h.lessons, func(a, b lesson) int { return cmp.Or(byReward(a.Source, b.Source), cmp.Compare(a.Episode, b.Episode)) })
	return &h.report, write(h.Out, h.mergeSkills(), h.mergeNotes(), &h.report)
}

// byReward puts the best first.
func byReward(a, b Source) int {
	return cmp.Compare(*cmp.Or(b.Reward, new(0.0)), *cmp.Or(a.Reward, new(0.0)))
}

func (h *harvester) warn(format string, args ...any) {
	if h.Log != nil {
		h.Log("warning: " + fmt.Sprintf(format, args...))
	}
}

func (h *harvester) read(ctx context.Context, dir string) error {
	jobs, _, err := runner.StoredJobs(dir)
	if err != nil {
		return err
	}
	starts := map[string]*start{}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		if toolsets := jobs[name].Agent.Toolsets; slices.Contains(toolsets, "skills") || slices.Contains(toolsets, "memory") {
			starts[name] = h.startOf(dir, jobs[name])
			h.starts = append(h.starts, starts[name])
		}
	}
	run, err := trajectory.Open(dir)
	if err != nil {
		return err
	}
	for record, err := range run.Records() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		from := starts[record.Variant]
		if from == nil {
			continue
		}
		h.report.Episodes++
		if chosen, err := h.chooses(record, from); err != nil {
			return fmt.Errorf("--where: %w", err)
		} else if !chosen {
			continue
		}
		if h.report.Chosen++; record.Learned != nil {
			h.lessons = append(h.lessons, lesson{Source{dir, record.ID, record.TaskID, record.Reward}, from, record.Learned})
		}
	}
	return nil
}

// startOf goes on with a folder that has changed or gone, as what the episodes added is still of use.
func (h *harvester) startOf(run string, job *runner.Job) *start {
	a := &job.Agent
	s := &start{maxChars: cmp.Or(a.Memory.MaxChars, memory.DefaultChars), threshold: job.PassThreshold}
	check := func(dir, was, now string, err error) {
		if err != nil {
			h.warn("leaving out what %s started with: %v", run, err)
		} else if now != was {
			h.warn("%s has changed since %s was run, and is taken as it is now", dir, run)
		}
	}
	var err error
	if slices.Contains(a.Toolsets, "skills") {
		s.skills, err = skills.Load(a.Skills.Dir)
		check(a.Skills.Dir, a.Skills.Digest, s.skills.Digest(), err)
	}
	if slices.Contains(a.Toolsets, "memory") {
		s.notes, err = memory.Load(a.Memory.Dir, s.maxChars)
		check(a.Memory.Dir, a.Memory.Digest, s.notes.Digest(), err)
	}
	return s
}

func (h *harvester) chooses(record *trajectory.Record, from *start) (bool, error) {
	if h.where == nil {
		return record.Reward != nil && *record.Reward >= from.threshold, nil
	}
	scope, err := expr.OfRecord(record)
	if err != nil {
		return false, err
	}
	return h.where.Bool(scope)
}

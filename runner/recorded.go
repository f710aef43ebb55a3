package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/spool"
	"github.com/volley/volley/trajectory"
)

// recorded is a source of episodes that have been run before.
type recorded struct {
	*variant
	folder  *trajectory.Run
	waiting *spool.Spool[datasets.Task]
	refs    map[digest]spool.Ref // by task id
	order   []digest
	planned int
	dropped map[string]bool
}

// openRecorded finds the task of each record: in the dataset, which may have been mended, and else in the record itself.
func (v *variant) openRecorded(ctx context.Context, dir string) (_ *recorded, err error) {
	s := &recorded{variant: v, refs: map[digest]spool.Ref{}}
	if sameFile(v.dir, dir) {
		return nil, errors.New("--out names the run that is being read, whose records are never changed: name a new folder")
	}
	if s.folder, err = trajectory.Open(dir); err != nil {
		return nil, err
	}
	before, err := readStored(dir)
	if err != nil {
		return nil, err
	}
	if s.waiting, err = spool.New[datasets.Task](); err != nil {
		return nil, err
	}
	s.planned, v.cleanup = before.plan.Variants[v.name], append(v.cleanup, func() { _ = s.waiting.Close() })
	s.dropped = before.plan.Dropped
	current, err := s.currentTasks(ctx, before)
	if err != nil {
		return nil, err
	}
	for record, err := range s.folder.Latest(v.name) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		id := digestOf(record.TaskID)
		if _, known := s.refs[id]; !known && s.has(&record.Outcome) && s.usable(record) {
			if s.refs[id], err = s.taskOf(record, current); err != nil {
				return nil, err
			}
			s.order = append(s.order, id)
		}
	}
	if len(s.order) == 0 && len(v.variants) == 1 {
		return nil, fmt.Errorf("%s has no finished episode: run its job first", dir)
	}
	return s, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// usable reports whether a record has an agent's whole work. One whose scoring failed does, and a new scoring saves it.
func (s *recorded) usable(old *trajectory.Record) bool {
	return old.Error == nil || old.Error.StopReason != "" && s.job.ScoredFrom != ""
}

func (s *recorded) currentTasks(ctx context.Context, before stored) (map[digest]spool.Ref, error) {
	wanted, current := map[digest]bool{}, map[digest]spool.Ref{}
	for outcome, err := range s.folder.Outcomes() {
		if err != nil {
			return nil, err
		}
		wanted[digestOf(outcome.TaskID)] = true
	}
	for failure, err := range s.folder.Failures() {
		if err != nil {
			return nil, err
		}
		wanted[digestOf(failure.TaskID)] = true
	}
	config := s.job.Dataset
	if config.Path == "" || config.Path == datasets.Stdin {
		return current, nil
	}
	config.Shuffle, config.Offset, config.Limit, config.Log = datasets.Shuffle{}, 0, 0, s.options.Log
	for task, err := range datasets.Tasks(ctx, config) {
		if err != nil && !isOutOfReach(config.Path, before) {
			return nil, s.job.locate(err)
		} else if err != nil {
			s.log("warning: using rows as they were recorded, since %v", err)
			break
		}
		if id := digestOf(task.ID); wanted[id] {
			if current[id], err = s.waiting.Put(task); err != nil || len(current) == len(wanted) {
				return current, err
			}
		}
	}
	return current, ctx.Err()
}

// isOutOfReach reports whether a dataset is the run's own, and is not on this machine. Any other that
// cannot be read is the user's to mend, or it would pass without having been tried.
func isOutOfReach(path string, before stored) bool {
	_, err := os.Stat(path)
	return err != nil && slices.ContainsFunc(before.variants, func(old namedJob) bool { return old.Dataset.Path == path })
}

func (s *recorded) taskOf(record *trajectory.Record, current map[digest]spool.Ref) (spool.Ref, error) {
	ref, found := current[digestOf(record.TaskID)]
	if !found {
		task, err := datasets.Recorded(s.job.Dataset, record.TaskID, record.Task)
		if err != nil {
			return ref, s.job.locate(err)
		}
		if isHarborRow(record.Task) && s.needsSandbox(task) {
			return ref, fmt.Errorf("the Harbor task %q is not in %s, and a record does not hold its image and tests: name the folder of tasks with --dataset", task.ID, s.job.Dataset.Path)
		}
		task.Hash = record.TaskHash
		return s.waiting.Put(task)
	}
	task, err := s.waiting.Get(ref)
	if err != nil {
		return ref, err
	}
	asked := task.Messages[len(task.Messages)-1].Content
	asks := func(m trajectory.Message) bool { // a command agent puts words of its own around a prompt
		return m.Content == asked || record.Command != nil && strings.Contains(m.Content, strings.TrimSpace(asked))
	}
	if task.Hash != record.TaskHash && !slices.ContainsFunc(record.Messages, asks) {
		return ref, fmt.Errorf("%s: task %q no longer asks what the run's agent was asked: give the run's own dataset", task.Place, task.ID)
	}
	return ref, nil
}

// isHarborRow reports whether a row only stands for a task's folder.
func isHarborRow(row json.RawMessage) bool {
	var has struct{ Instruction, Metadata, Digest json.RawMessage }
	return json.Unmarshal(row, &has) == nil && has.Instruction != nil && has.Metadata != nil && has.Digest != nil
}

func (s *recorded) tasks(context.Context) iter.Seq2[*datasets.Task, error] {
	return func(yield func(*datasets.Task, error) bool) {
		for _, id := range s.order {
			if task, err := s.waiting.Get(s.refs[id]); !yield(task, err) || err != nil {
				return
			}
		}
	}
}

func (s *recorded) size() int { return s.planned }

func (s *recorded) has(tried *trajectory.Outcome) bool { return !s.dropped[tried.ID] }

func (s *recorded) episodes(context.Context) iter.Seq2[episode, error] {
	return func(yield func(episode, error) bool) {
		n := 0
		for old, err := range s.folder.Latest(s.name) {
			if err != nil {
				yield(episode{}, err)
				return
			}
			if !s.has(&old.Outcome) {
				continue
			}
			e := episode{id: old.ID, sample: old.Sample, old: old, act: s.again}
			if ref, known := s.refs[digestOf(old.TaskID)]; s.usable(old) && !known { // it finished after the plan was made
				continue
			} else if s.usable(old) {
				e.task, err = s.waiting.Get(ref)
			}
			if n++; !yield(e, err) {
				return
			}
		}
		if n < s.planned {
			yield(episode{}, fmt.Errorf("%s has records of only %d of its %d episodes: finish that run first", s.folder.Dir(), n, s.planned))
		}
	}
}

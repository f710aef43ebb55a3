// Package datasets turns tables and Harbor task folders into tasks, one at a time.
package datasets

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/spool"
	"github.com/volley/volley/internal/text"
)

type tasks = iter.Seq2[*Task, error]

// Tasks yields the dataset's tasks in order, and ends after its first error, which
// names the place. It keeps only a few bytes for each row, to tell ids apart.
func Tasks(ctx context.Context, config Config) iter.Seq2[*Task, error] {
	return func(yield func(*Task, error) bool) {
		m, err := compile(config)
		if err != nil {
			yield(nil, err)
			return
		}
		all := m.tasks(ctx)
		if config.Shuffle.On {
			all = shuffled(all, config.Shuffle.Seed)
		}
		n := 0
		for task, err := range all {
			if n++; (err != nil || n > config.Offset) && (!yield(task, err) || err != nil || n == config.Offset+config.Limit) {
				return
			}
		}
		if n <= config.Offset {
			yield(nil, noneLeft(config, n))
		}
	}
}

func noneLeft(config Config, n int) error {
	switch {
	case n > 0:
		return fmt.Errorf("dataset.offset is %d, and the dataset has only %s: lower it", config.Offset, text.Count(n, "task"))
	case config.Where != "":
		return fmt.Errorf("dataset.where is true of no task in %s: change it", config.Path)
	}
	return fmt.Errorf("every task in %s is of a kind that volley cannot run: leave out dataset.skip_unsupported to see why", config.Path)
}

// Recorded returns the task of a row that was kept in a record. Its Messages are empty.
func Recorded(config Config, id string, row json.RawMessage) (*Task, error) {
	m, err := compile(config)
	if err != nil {
		return nil, err
	}
	task := &Task{Row: row, Place: fmt.Sprintf("the recorded row of %q", id)}
	columns, err := expr.NewScope(row)
	if err == nil {
		err = m.fill(task, columns)
	}
	if task.ID = id; err != nil {
		return nil, fmt.Errorf("%s: %w", task.Place, err)
	}
	return task, nil
}

// Inline returns the task that a row would be if it were the dataset's only one.
func Inline(config Config, row json.RawMessage) (*Task, error) {
	config.Where = ""
	m, err := compile(config)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	if json.Compact(&compact, row) != nil || !bytes.HasPrefix(compact.Bytes(), []byte("{")) {
		return nil, errors.New(`a row must be an object, such as {"prompt": "..."}`)
	}
	task := &Task{Row: compact.Bytes(), Place: "the row"}
	_, err = m.complete(entry{task: task}, register{})
	return task, err
}

// tasks yields a task for each row that is wanted.
func (m *mapping) tasks(ctx context.Context) tasks {
	return func(yield func(*Task, error) bool) {
		seen := register{}
		for e, err := range entries(ctx, m.Config) {
			if err != nil {
				yield(nil, err)
				return
			}
			wanted, err := m.complete(e, seen)
			if err != nil {
				yield(nil, fmt.Errorf("%s: %w", e.task.Place, err))
				return
			}
			if wanted && !yield(e.task, nil) {
				return
			}
		}
	}
}

// complete makes an entry's task ready, if it is wanted. What is wrong with any other is no error.
func (m *mapping) complete(e entry, seen register) (wanted bool, err error) {
	row, err := expr.NewScope(e.task.Row)
	if err != nil {
		return false, err
	}
	if m.where != nil {
		if wanted, err = m.where.Bool(row); err != nil {
			return false, fmt.Errorf("dataset.where: %w", err)
		} else if !wanted {
			return false, nil
		}
	}
	switch why, unsupported := e.problem.(unsupported); { //nolint:errorlint // it is never wrapped
	case unsupported && m.SkipUnsupported:
		if m.Skipped != nil {
			m.Skipped(expr.Text(row.Field("id")), string(why))
		}
		return false, nil
	case e.problem != nil:
		return false, e.problem
	}
	if err := m.fill(e.task, row); err != nil {
		return false, err
	}
	if err := m.ask(e.task, row); err != nil {
		return false, err
	}
	return true, seen.name(e.task)
}

// shuffled orders tasks by a hash of the seed and their id, so that two tasks keep
// their order when others come or go. They wait on disk meanwhile.
func shuffled(all tasks, seed int64) tasks {
	return func(yield func(*Task, error) bool) {
		waiting, err := spool.New[Task]()
		if err != nil {
			yield(nil, err)
			return
		}
		defer waiting.Close()
		type place struct {
			key key
			ref spool.Ref
		}
		var order []place
		for task, err := range all {
			var ref spool.Ref
			if err == nil {
				ref, err = waiting.Put(task)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			order = append(order, place{keyOf(fmt.Sprint(seed, ":"), task.ID), ref})
		}
		slices.SortFunc(order, func(a, b place) int { return bytes.Compare(a.key[:], b.key[:]) })
		for _, next := range order {
			if task, err := waiting.Get(next.ref); !yield(task, err) || err != nil {
				return
			}
		}
	}
}

type key [12]byte

func keyOf(kind, s string) key {
	sum := sha256.Sum256([]byte(kind + s))
	return key(sum[:])
}

// register maps a hash of each given id to its task's number, and of each row without one to its count.
type register map[key]int32

// name refuses an id that was given before. A task with none is named by its
// content and occurrence, so that it keeps its id when the rows are reordered.
func (r register) name(task *Task) error {
	r[key{}]++
	if task.ID == "" {
		content := keyOf("row", task.Hash)
		r[content]++
		task.ID = fmt.Sprintf("%.12s-%d", task.Hash, r[content])
		return nil
	}
	id := keyOf("id", task.ID)
	if first, ok := r[id]; ok {
		return fmt.Errorf("the id %q is also that of task %d: give each row its own, or build one with dataset.id", task.ID, first)
	}
	r[id] = r[key{}]
	return nil
}

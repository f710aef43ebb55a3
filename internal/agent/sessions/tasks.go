package sessions

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/similar"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	// common is how many tasks may share a text before it is taken for their common instructions.
	common   = 10
	minWords = 4       // of a column that can tell a task
	maxText  = 4 << 10 // of each that is compared
	overlap  = 0.6     // the share of an earlier text that makes a new one the same
)

// tasks knows the earlier runs' tasks by id, by hash and by their texts.
type tasks struct {
	numbers map[[2]string]int32 // by id and hash
	byKey   map[string][]int32  // by either

	texts   similar.Benchmark
	items   map[[sha256.Size]byte]int // the number of each text
	holders [][]int32                 // of each text
}

// add returns the number of a record's task.
func (t *tasks) add(record *trajectory.Record) int32 {
	if t.numbers == nil {
		t.numbers, t.byKey, t.items = map[[2]string]int32{}, map[string][]int32{}, map[[sha256.Size]byte]int{}
	}
	key := [2]string{"id " + record.TaskID, "hash " + record.TaskHash}
	number, known := t.numbers[key]
	if !known {
		number = int32(len(t.numbers))
		t.numbers[key], t.byKey[key[0]], t.byKey[key[1]] = number, append(t.byKey[key[0]], number), append(t.byKey[key[1]], number)
	}
	for _, own := range textsOf(record.Messages, record.Task) {
		sum := sha256.Sum256(fmt.Append(nil, similar.Words(own)))
		item, known := t.items[sum]
		if !known {
			item, t.items[sum], t.holders = len(t.holders), len(t.holders), append(t.holders, nil)
			t.texts.Add(own)
		}
		if holders := t.holders[item]; !slices.Contains(holders[max(0, len(holders)-common):], number) {
			t.holders[item] = append(holders, number)
		}
	}
	return number
}

func (t *tasks) close() {
	t.texts.Close()
	t.numbers, t.items = nil, nil
}

// textsOf returns what a task asks, and the longer texts of its row.
func textsOf(messages []trajectory.Message, row json.RawMessage) (texts []string) {
	for _, m := range messages {
		if m.Role == trajectory.RoleUser && m.Origin == "" {
			texts = append(texts, text.Ends(m.Content, maxText))
		}
	}
	var walk func(_, value gjson.Result) bool
	walk = func(_, value gjson.Result) bool {
		if own := text.Ends(value.Str, maxText); value.Type == gjson.JSON {
			value.ForEach(walk)
		} else if len(similar.Words(own)) >= minWords {
			texts = append(texts, own)
		}
		return true
	}
	walk(gjson.Result{}, gjson.ParseBytes(row))
	return texts
}

// same returns the earlier tasks that may be this one. A text that many share
// counts only if the task has no other that tells it from them.
func (t *tasks) same(task Task) map[int32]bool {
	found, told := slices.Concat(t.byKey["id "+task.ID], t.byKey["hash "+task.Hash]), false
	var shared []int32
	for _, own := range textsOf(task.Messages, task.Row) {
		usual := false
		for _, item := range t.texts.Held(own, overlap) {
			if len(t.holders[item]) > common {
				shared, usual = append(shared, t.holders[item]...), true
			} else {
				found = append(found, t.holders[item]...)
			}
		}
		told = told || !usual || !t.texts.Has(own)
	}
	if !told {
		found = append(found, shared...)
	}
	same := map[int32]bool{}
	for _, number := range found {
		same[number] = true
	}
	return same
}

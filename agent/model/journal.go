package model

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/trajectory"
)

// ErrJournal means that a reply could not be stored or read back. To go on would
// risk paying twice.
var ErrJournal = errors.New("the journal cannot be used")

// Journaled serves one caller in one attempt at an episode. Each reply is stored
// before it is returned, and a request that was answered before is answered from
// the journal. When the server rejects a history, the reply that was added to it
// last is dropped, so that the next attempt asks for it again.
func Journaled(next Model, journal *trajectory.Journal, episode, caller string) Model {
	return &journaled{next: next, journal: journal, episode: episode, key: trajectory.CallKey{Caller: caller, Call: -1}}
}

type journaled struct {
	next    Model
	journal *trajectory.Journal
	episode string

	mu     sync.Mutex
	key    trajectory.CallKey // of the last call that was answered
	hashes Memo
	ids    trajectory.History // each reply is stored less the ids that the one before it had
}

func (j *journaled) Generate(ctx context.Context, request Request) (Reply, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	key := trajectory.CallKey{Caller: j.key.Caller, Call: j.key.Call + 1, Request: j.hash(request)}
	stored, err := j.journal.Find(j.episode, key)
	if err != nil {
		return Reply{}, fmt.Errorf("%w: %w", ErrJournal, err)
	}
	if reply, ok := j.decode(stored); ok {
		j.advance(key, reply)
		return reply, nil
	}

	reply, err := j.next.Generate(ctx, request)
	if err != nil {
		return Reply{}, j.failed(key, err)
	}
	if stored, err = j.encode(reply); err == nil {
		err = j.journal.Save(j.episode, key, stored, reply.Usage.Add(reply.Wasted))
	}
	if err != nil {
		return Reply{}, fmt.Errorf("%w: %w", ErrJournal, err)
	}
	j.advance(key, reply)
	return reply, nil
}

func (j *journaled) encode(reply Reply) ([]byte, error) {
	if reply.Tokens != nil {
		reply.Tokens = j.ids.Share(reply.Tokens)
	}
	return jsontext.Marshal(reply)
}

func (j *journaled) decode(stored []byte) (reply Reply, ok bool) {
	if stored == nil || json.Unmarshal(stored, &reply) != nil {
		return reply, false
	}
	if reply.Replayed = true; reply.Tokens == nil {
		return reply, true
	}
	reply.Tokens = j.ids.Restore(reply.Tokens)
	return reply, reply.Tokens != nil
}

func (j *journaled) advance(key trajectory.CallKey, reply Reply) {
	if j.key = key; reply.Tokens != nil {
		j.ids = j.ids.Add(reply.Tokens)
	}
}

func (j *journaled) failed(key trajectory.CallKey, cause error) error {
	wasted := wastedBy(cause)
	if ClassOf(cause) == BadRequest && key.Call > 0 {
		key = j.key
	} else if wasted == (trajectory.Usage{}) {
		return cause
	}
	if err := j.journal.Drop(j.episode, key, wasted); err != nil {
		return fmt.Errorf("%w: %w", ErrJournal, err)
	}
	return cause
}

// hash is part of the stored format: if it changes, resumed runs buy their replies again.
func (j *journaled) hash(request Request) string {
	all := sha256.New()
	fmt.Fprintln(all, request.NoCalls, len(request.Tools))
	if sampling := jsontext.String(request.Sampling); sampling != "{}" {
		writeFields(all, sampling)
	}
	for _, tool := range request.Tools {
		writeFields(all, tool.Function.Name, tool.Function.Description, string(tool.Function.Parameters))
	}
	for _, sum := range j.hashes.Encode(j, request.Messages, hashMessage) {
		all.Write(sum)
	}
	// A stored reply can be read only after the ids that it was stored after, and one text has many spellings in ids.
	_ = binary.Write(all, binary.LittleEndian, []int32(j.ids)) // a hash does not fail
	return hex.EncodeToString(all.Sum(nil)[:16])
}

func hashMessage(m *trajectory.Message) []byte {
	hash := sha256.New()
	writeFields(hash, string(m.Role), m.Content, m.Reasoning, m.ToolCallID)
	for _, call := range m.ToolCalls {
		writeFields(hash, call.ID, call.Function.Name, call.Function.Arguments)
	}
	return hash.Sum(nil)
}

func writeFields(w io.Writer, fields ...string) {
	for _, field := range fields {
		fmt.Fprintf(w, "%d:%s", len(field), field)
	}
}

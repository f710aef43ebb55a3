package trajectory

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/volley/volley/internal/jsontext"
)

const (
	journalSuffix = ".jsonl"
	journalLimit  = 16 << 20
)

// CallKey names one call of a model within an episode.
type CallKey struct {
	Caller  string `json:"caller"`
	Call    int    `json:"call"`
	Request string `json:"request"` // a hash of all that was asked
}

// journalLine is a reply that was paid for, or the word that one must not be used again.
type journalLine struct {
	Episode string `json:"episode"`
	Variant string `json:"variant,omitempty"`
	CallKey
	Usage   Usage           `json:"usage,omitzero"`
	Reply   json.RawMessage `json:"reply,omitempty"`
	Dropped bool            `json:"dropped,omitempty"`
}

// journalEpisode is what is held in memory of one unfinished episode.
type journalEpisode struct {
	replies map[CallKey]place
	paid    Usage
	files   []int
	lines   []place
}

// Journal keeps the replies of unfinished episodes, so that none is bought twice.
// It is safe for concurrent use.
type Journal struct {
	*journalState
	variant string
}

// For returns the same journal, which notes a variant with each reply that is saved through it.
func (j *Journal) For(variant string) *Journal { return &Journal{j.journalState, variant} }

type journalState struct {
	log     *appendLog
	mirrors sync.Map // a func(json.RawMessage) for some episodes

	mu       sync.Mutex
	episodes map[string]*journalEpisode
	users    map[int]int // how many unfinished episodes have lines in each file
	current  int         // the file being written
}

// OpenJournal opens the folder's journal, less the episodes that have finished.
// The caller must Close it, after the Writer has been flushed.
func (w *Writer) OpenJournal(finished func(episode string) bool) (*Journal, error) {
	j := &Journal{journalState: &journalState{episodes: map[string]*journalEpisode{}, users: map[int]int{}}}
	err := w.readJournal(func(line *journalLine, at place) {
		if !finished(line.Episode) {
			j.index(line, at)
		}
	})
	if err == nil {
		j.log, err = openLog(filepath.Join(w.dir, journalDir), journalSuffix, journalLimit)
	}
	if err != nil {
		return nil, err
	}
	j.removeUnused()
	return j, nil
}

// UnfinishedUsage returns what has been paid for episodes that have not finished, by
// variant. It has an entry for each variant that has such a reply.
func (r *Run) UnfinishedUsage(finished func(episode string) bool) (map[string]Usage, error) {
	paid := map[string]Usage{}
	return paid, r.readJournal(func(line *journalLine, _ place) {
		if !finished(line.Episode) {
			paid[line.Variant] = paid[line.Variant].Add(line.Usage)
		}
	})
}

// readJournal passes over a line that is torn or damaged. That reply is asked for again.
func (r *Run) readJournal(visit func(*journalLine, place)) error {
	paths, err := listFiles(filepath.Join(r.dir, journalDir), journalSuffix)
	if err != nil {
		return err
	}
	for _, path := range paths {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) { // a live writer has done with it
			continue
		} else if err != nil {
			return err
		}
		at := place{number: fileNumber(path)}
		for lines := bufio.NewReader(file); err == nil; at.offset += at.size {
			var data []byte
			var line journalLine
			data, err = lines.ReadBytes('\n')
			if at.size = int64(len(data)); jsontext.Read(data, &line) == nil {
				visit(&line, at)
			}
		}
		if _ = file.Close(); !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

func (j *Journal) index(line *journalLine, at place) {
	e := j.episodes[line.Episode]
	if e == nil {
		e = &journalEpisode{replies: map[CallKey]place{}}
		j.episodes[line.Episode] = e
	}
	if !slices.Contains(e.files, at.number) {
		e.files = append(e.files, at.number)
		j.users[at.number]++
	}
	e.paid, e.lines = e.paid.Add(line.Usage), append(e.lines, at)
	if line.Dropped {
		delete(e.replies, line.CallKey)
	} else {
		e.replies[line.CallKey] = at
	}
}

func (j *Journal) write(line *journalLine) error {
	line.Variant = j.variant
	data, err := jsontext.Line(line)
	if err == nil {
		err = j.put(line, data)
	}
	if hear, mirrored := j.mirrors.Load(line.Episode); mirrored && err == nil {
		hear.(func(json.RawMessage))(data[:len(data)-1])
	}
	return err
}

func (j *Journal) put(line *journalLine, data []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	at, err := j.log.append(data, nil)
	if err == nil {
		j.current = at.number
		j.index(line, at)
	}
	return err
}

// Save keeps a reply, and counts its usage.
func (j *Journal) Save(episode string, key CallKey, reply json.RawMessage, usage Usage) error {
	return j.write(&journalLine{Episode: episode, CallKey: key, Reply: reply, Usage: usage})
}

// Drop makes Find forget a reply. What was paid for it still counts, and so does wasted.
func (j *Journal) Drop(episode string, key CallKey, wasted Usage) error {
	return j.write(&journalLine{Episode: episode, CallKey: key, Dropped: true, Usage: wasted})
}

// Find returns the reply that was saved under key, or nil.
func (j *Journal) Find(episode string, key CallKey) (json.RawMessage, error) {
	var at place
	j.mu.Lock()
	if e := j.episodes[episode]; e != nil {
		at = e.replies[key]
	}
	j.mu.Unlock()
	if at.size == 0 {
		return nil, nil
	}
	file, err := os.Open(j.log.path(at.number))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var line journalLine
	err = json.NewDecoder(io.NewSectionReader(file, at.offset, at.size)).Decode(&line)
	return line.Reply, err
}

// Paid returns the usage of every reply that an episode has had, used or not.
func (j *Journal) Paid(episode string) Usage {
	j.mu.Lock()
	defer j.mu.Unlock()
	if e := j.episodes[episode]; e != nil {
		return e.paid
	}
	return Usage{}
}

// Release lets go of an episode's replies. Its record must be durable first.
func (j *Journal) Release(episode string) {
	j.mirrors.Delete(episode)
	j.mu.Lock()
	defer j.mu.Unlock()
	if e := j.episodes[episode]; e != nil {
		delete(j.episodes, episode)
		for _, number := range e.files {
			j.users[number]--
			j.removeIfUnused(number)
		}
	}
}

func (j *Journal) removeUnused() {
	paths, _ := listFiles(j.log.dir, journalSuffix)
	for _, path := range paths {
		j.removeIfUnused(fileNumber(path))
	}
}

func (j *Journal) removeIfUnused(number int) {
	if j.users[number] == 0 && number != j.current {
		delete(j.users, number)
		_ = os.Remove(j.log.path(number)) // if it stays, it only takes room
	}
}

// Close makes the journal durable, and removes the files that no episode needs.
func (j *Journal) Close() error {
	err := j.log.close()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.current = 0
	j.removeUnused()
	return err
}

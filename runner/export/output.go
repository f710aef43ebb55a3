package export

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/outfile"
	"github.com/volley/volley/internal/rollout"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory/format"
)

// output takes what became of each episode, counts it, and writes it down.
type output struct {
	*exporter
	stem                                 string // of the files beside the rows; empty if there can be none
	train, validation, dropped, warnings part
	tasks                                map[hash]bool // written, for a format that takes one row of each
	before, after                        map[int]int   // how often each size came
	tokens                               rollout.Stats
	told                                 int
}

// part is one file of an export.
type part struct {
	File
	path string
	file *outfile.File // nil if it is not wanted
	rows *format.Writer
}

func (x *exporter) create(runs []string) (_ *output, err error) {
	o := &output{exporter: x, tasks: map[hash]bool{}, before: map[int]int{}, after: map[int]int{}}
	o.train = part{File: File{Role: "train"}, path: x.Out}
	if x.DryRun {
		return o, nil
	}
	if !outfile.IsStream(x.Out) {
		plain := strings.TrimSuffix(strings.TrimSuffix(x.Out, ".gz"), ".zst")
		o.stem = strings.TrimSuffix(plain, filepath.Ext(plain))
		beside := func(role, ext string) part { return part{File: File{Role: role}, path: o.stem + "." + role + ext} }
		o.validation, o.dropped, o.warnings = beside("validation", x.Out[len(o.stem):]), beside("dropped", ".jsonl"), beside("warnings", ".jsonl")
	}
	if x.Card {
		err = checkCard(o.cardPath())
	}
	for _, p := range o.parts() {
		if err == nil && (p == &o.train || p.path != "" && (p != &o.validation || x.Validation > 0)) {
			p.Name = filepath.Base(p.path)
			p.file, err = outfile.Create(p.path, cmp.Or(x.Stdout, io.Discard), runs...)
		}
		if err == nil && p.file != nil && (p == &o.train || p == &o.validation) {
			p.rows = x.format.NewWriter(p.file, format.WriterOptions{Parquet: x.parquet(), Metadata: x.Metadata})
		}
	}
	if err != nil {
		o.discard()
	}
	return o, err
}

func (o *output) parts() []*part { return []*part{&o.train, &o.validation, &o.dropped, &o.warnings} }

// receipt is a line about one episode.
type receipt struct {
	Run     string `json:"run"`
	ID      string `json:"id"`
	TaskID  string `json:"task_id"`
	Variant string `json:"variant,omitempty"`
	Sample  int    `json:"sample"`
	Reason  Reason `json:"reason"`
	Detail  string `json:"detail,omitempty"`
}

func (p *part) note(e episode, v verdict) error {
	if p.Rows++; p.file == nil {
		return nil
	}
	line, err := jsontext.Line(receipt{e.from.folder.Dir(), e.ID, e.TaskID, e.Variant, e.Sample, v.reason, text.Ends(v.detail, 1000)})
	if err == nil {
		_, err = p.file.Write(line)
	}
	return err
}

func (o *output) take(c converted) error {
	if c.silent {
		return nil
	}
	for _, size := range slices.DeleteFunc(c.sizes, func(size int) bool { return size == 0 }) {
		if o.before[size]++; size > o.Compress.MaxTokens {
			o.manifest.Compression.Over++
		}
	}
	counts := &o.manifest.Counts
	for _, e := range []*episode{&c.episode, c.partner} {
		if e == nil {
			continue
		}
		counts.Episodes++
		o.manifest.Sources[e.from.number].Episodes++
		if c.verdict != nil {
			if err := o.drop(*e, *c.verdict); err != nil {
				return err
			}
		} else if counts.Kept++; !e.hasModel() {
			counts.NoModel++
		}
	}
	if c.verdict != nil {
		return nil
	}
	if counts.WithSecrets += min(c.secrets, 1); c.repeats {
		counts.Repeating++
	}
	if t := o.manifest.Tokens; t != nil {
		o.tokens = o.tokens.Add(c.tokens)
		s := o.tokens
		t.Scored, t.Turns, t.FollowUps, t.Breaks, t.Sampled, t.BreakRate = s.Scored, s.Turns, s.FollowUps, s.Breaks, s.Sampled, s.BreakRate()
	}
	return cmp.Or(o.write(c), o.noteFits(c))
}

func (o *output) drop(e episode, v verdict) error {
	o.manifest.Counts.Dropped++
	o.manifest.Counts.DroppedBy[v.reason]++
	v.detail, _ = o.redactor.Text(v.detail)
	chosen := slices.Contains([]Reason{DroppedWhere, DroppedOverlap, DroppedDuplicate, DroppedNotBest, DroppedUnpaired, DroppedEqual}, v.reason)
	if !chosen && o.told < 3 {
		o.told++
		o.log("set aside %s, sample %d: %s", text.Line(e.TaskID, 60), e.Sample, text.Line(v.detail, 300))
	}
	return o.dropped.note(e, v)
}

func (o *output) write(c converted) error {
	if task := hashOf(c.TaskID); o.format.OnePerTask && o.tasks[task] {
		return fmt.Errorf("task %q has several episodes, and this format takes one: choose it, as with --where 'sample == 0'", c.TaskID)
	} else if o.format.OnePerTask {
		o.tasks[task] = true
	}
	p := &o.train
	if o.manifest.Counts.Rows += len(c.rows); o.validates(c.episode) {
		p = &o.validation
		o.manifest.Counts.ValidationRows += len(c.rows)
	}
	for _, row := range c.rows {
		if p.Rows++; p.rows == nil {
			continue
		}
		if err := p.rows.Write(row); err != nil {
			return err
		}
	}
	return nil
}

// validates goes by the task alone, so a task stays on its side as more are added. Equal rows that had no id count as one.
func (o *output) validates(e episode) bool {
	task := e.TaskID
	if content := text.Head(e.TaskHash, 12); content != "" && strings.HasPrefix(task, content+"-") {
		task = content
	}
	sum := hashOf(fmt.Sprint(o.Seed), task)
	return float64(binary.BigEndian.Uint32(sum[:]))/(1<<32) < o.Validation
}

func (o *output) noteFits(c converted) error {
	counts := o.manifest.Compression
	for _, fit := range c.fits {
		o.after[fit.After]++
		for _, step := range fit.Steps {
			counts.Steps[step]++
		}
		for _, w := range fit.Warnings {
			reason := Reason("guessed")
			if w.Carried {
				reason, counts.Carried = "carried", counts.Carried+1
			} else {
				counts.Guessed++
			}
			if err := o.warnings.note(c.episode, verdict{reason, fmt.Sprintf("the call %s uses %q, which was only in removed text", w.CallID, w.Value)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// commit writes the manifest last, and takes the old one away first, so that none describes other files than its own.
func (o *output) commit() error {
	if c := o.manifest.Compression; c != nil {
		c.Before, c.After = sizesOf(o.before), sizesOf(o.after)
	}
	if o.stem == "" {
		if o.train.file == nil {
			return nil
		}
		return o.train.commit()
	}
	path := o.stem + ".manifest.json"
	stale := o.ownFiles(path)
	if err := remove(path); err != nil {
		return err
	}
	for _, p := range o.parts() {
		if p.file == nil || p.rows == nil && p.Rows == 0 {
			continue
		}
		if err := p.commit(); err != nil {
			return err
		}
		delete(stale, p.path)
		o.manifest.Files = append(o.manifest.Files, p.File)
	}
	for old := range stale {
		if err := remove(old); err != nil {
			return err
		}
	}
	if o.Card {
		if err := o.writeCard(); err != nil {
			return err
		}
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(jsontext.String(o.manifest)+"\n"), "", "  ") // it is JSON
	return atomicfile.WriteBytes(path, indented.Bytes())
}

// ownFiles returns those of this export's paths that an earlier manifest lists, which would be outdated.
func (o *output) ownFiles(manifest string) map[string]bool {
	var old struct{ Files []File }
	data, _ := os.ReadFile(manifest)
	_ = json.Unmarshal(data, &old) // what it does not name is not ours to remove
	paths := map[string]bool{}
	for _, p := range o.parts() {
		if slices.ContainsFunc(old.Files, func(f File) bool { return f.Name == filepath.Base(p.path) }) {
			paths[p.path] = true
		}
	}
	return paths
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *part) commit() error {
	if p.rows != nil {
		if err := p.rows.Close(); err != nil {
			return err
		}
	}
	return p.file.Commit()
}

func (o *output) discard() {
	for _, p := range o.parts() {
		if p.file != nil {
			p.file.Discard()
		}
	}
}

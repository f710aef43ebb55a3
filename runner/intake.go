package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"

	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

// intake is a [part.Intake].
type intake struct{ *run }

func (o opener) Intake(brief *part.Brief) (part.Intake[Summary], error) {
	return openIntake(brief, o.options)
}

// openIntake needs no brief for a folder that has its job.
func openIntake(brief *part.Brief, options Options) (_ *intake, err error) {
	r := &run{options: options, dir: options.Out}
	if r.writer, err = trajectory.Create(r.dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if jobs, _ := storedJobs(r.dir); jobs == nil && brief != nil {
		err = cmp.Or(atomicfile.WriteBytes(filepath.Join(r.dir, planFile), brief.Plan), atomicfile.WriteBytes(filepath.Join(r.dir, jobFile), []byte(brief.Job)))
	}
	before, storedErr := readStored(r.dir)
	if err = cmp.Or(err, storedErr); err != nil {
		return nil, err
	}
	if _, err = r.readPast(r.writer.Run); err != nil {
		return nil, err
	}
	r.whole, r.tally.now.Planned, r.tally.report = before.variants[0].Job, before.plan.Planned, options.Progress
	r.tally.change(func(*Progress) {})
	r.journal, err = r.writer.OpenJournal(r.past.isFinished)
	return &intake{r}, err
}

func (in *intake) Take(record *trajectory.Record, open func(trajectory.Artifact) (io.ReadCloser, error)) error {
	id := digestOf(record.ID)
	if in.past.finished[id] || record.Error != nil && record.Attempt <= in.past.attempts[id] {
		return nil
	}
	if err := in.copyArtifacts(record, open); err != nil {
		return err
	}
	if in.failing == nil {
		in.failing = map[digest]bool{}
	}
	if in.failing[id] = true; record.Error != nil {
		in.past.attempts[id] = record.Attempt
		in.tally.change(func(p *Progress) { p.Errors = len(in.failing) })
		return in.writer.Append(record, nil)
	}
	delete(in.failing, id)
	in.past.finished[id] = true
	in.tally.change(func(p *Progress) {
		p.Errors = len(in.failing)
		p.addFinished(&record.Outcome)
		p.addUsage(record.Usage)
	})
	return in.writer.Append(record, func() { in.journal.Release(record.ID) })
}

// copyArtifacts trusts no path in the record.
func (r *run) copyArtifacts(record *trajectory.Record, open func(trajectory.Artifact) (io.ReadCloser, error)) error {
	if len(record.Artifacts) == 0 {
		return nil
	}
	if !regexp.MustCompile(`^\w+$`).MatchString(record.ID) {
		return errors.New("a record's id is not one that volley makes")
	}
	if err := r.writer.ClearArtifacts(record.ID); err != nil {
		return err
	}
	for i, artifact := range record.Artifacts {
		if artifact.File == "" {
			continue
		}
		file, err := open(artifact)
		if errors.Is(err, fs.ErrNotExist) {
			record.Artifacts[i].File, record.Artifacts[i].Skipped = "", "the run that it came from no longer has it"
			continue
		} else if err != nil {
			return err
		}
		record.Artifacts[i].File, err = r.writer.KeepArtifact(record.ID, artifact.Path, file)
		if err = cmp.Or(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (in *intake) TakeReplies(episode string, lines []json.RawMessage) error {
	if in.past.isFinished(episode) {
		return nil
	}
	return in.journal.Restore(episode, lines)
}

func (in *intake) Conclude() (*Summary, error) { return in.conclude() }

func (in *intake) Close() { in.close() }

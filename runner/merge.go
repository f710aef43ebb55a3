package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/volley/volley/trajectory"
)

// Merge joins all the shards of one job into a new run folder, whole or not at all. If some shard is unfinished, so is
// that run, and the job resumes it. Of options it uses Out, Fresh, Log and Progress.
func Merge(ctx context.Context, shards []string, options Options) (dir string, _ *Summary, err error) {
	whole, err := joinShards(shards)
	if err != nil {
		return "", nil, err
	}
	dir = options.Dir(whole.variants[0].Job)
	if slices.ContainsFunc(shards, func(shard string) bool { return sameFile(shard, dir) }) {
		return "", nil, errors.New("--out names one of the shards: name a new folder")
	}
	summary, err := options.stage(dir, func(staged string) (*Summary, error) {
		writer, err := trajectory.Create(staged)
		if err == nil {
			err = cmp.Or(whole.write(staged), writer.Close())
		}
		if err != nil {
			return nil, err
		}
		in, err := openIntake(nil, Options{Out: staged, Progress: options.Progress})
		if err != nil {
			return nil, err
		}
		defer in.Close()
		for _, shard := range shards {
			if err := in.takeRun(ctx, shard); err != nil {
				return nil, err
			}
		}
		return in.Conclude()
	})
	if err != nil {
		return "", nil, err
	}
	return dir, summary, summary.Complete()
}

func (in *intake) takeRun(ctx context.Context, dir string) error {
	folder, err := trajectory.Open(dir)
	if err != nil {
		return err
	}
	open := func(artifact trajectory.Artifact) (io.ReadCloser, error) { return folder.OpenArtifact(artifact) }
	for _, records := range []iter.Seq2[*trajectory.Record, error]{folder.Failures(), folder.Records()} {
		for record, err := range records {
			if err = cmp.Or(err, ctx.Err()); err == nil {
				err = in.Take(record, open)
			}
			if err != nil {
				return err
			}
		}
	}
	replies, err := folder.UnfinishedLines(in.past.isFinished)
	for episode, lines := range replies {
		err = cmp.Or(err, in.TakeReplies(episode, lines))
	}
	return err
}

// joinShards returns the job and the plan of the whole, if these are all its shards and no others.
func joinShards(dirs []string) (whole stored, err error) {
	whole.plan = storedPlan{Variants: map[string]int{}, Skipped: map[string]int{}, Dropped: map[string]bool{}}
	had, of, first := map[int]string{}, 0, ""
	for _, dir := range dirs {
		part, err := readStored(dir)
		if err != nil {
			return whole, err
		}
		shard := part.variants[0].Shard
		switch of = cmp.Or(of, shard.Of); {
		case shard.Of == 0:
			return whole, fmt.Errorf("%s is no shard: merge joins runs that were made with --shard", dir)
		case shard.Of != of:
			return whole, fmt.Errorf("%s is one of %d shards, and %s one of %d", dir, shard.Of, dirs[0], of)
		case had[shard.Index] != "":
			return whole, fmt.Errorf("%s and %s are both shard %d/%d: keep one", had[shard.Index], dir, shard.Index, of)
		}
		if had[shard.Index] = dir; first != "" {
			if changes := part.differences(whole); len(changes) > 0 {
				return whole, fmt.Errorf("%s is of another job than %s:%s", dir, first, listChanges(changes))
			}
		}
		if first == "" || whole.variants[0].Sandbox.Kind == sandboxAuto { // a shard with no task has settled nothing
			whole.variants, first = part.variants, dir
		}
		for name, n := range part.plan.Variants {
			whole.plan.Variants[name] += n
		}
		for why, n := range part.plan.Skipped {
			whole.plan.Skipped[why] += n
		}
		maps.Copy(whole.plan.Dropped, part.plan.Dropped)
	}
	if len(had) < of {
		var missing []string
		for i := 0; i < of && len(missing) < 100; i++ {
			if had[i] == "" {
				missing = append(missing, fmt.Sprintf("%d/%d", i, of))
			}
		}
		return whole, fmt.Errorf("%d of the %d shards are missing: run and name %s", of-len(had), of, strings.Join(missing, ", "))
	}
	for _, job := range whole.variants {
		job.Shard = Shard{}
	}
	return whole, nil
}

// differences leaves out where a shard ran, and what a shard with no task has not settled.
func (s stored) differences(other stored) (changes []Change) {
	if a, b := listNames(namesOf(other.variants)), listNames(namesOf(s.variants)); a != b {
		return []Change{{"variants", &a, &b}}
	}
	local := regexp.MustCompile(`^(` + practical + `|shard|` + anyModel + `\.base_url)$`)
	for i, job := range s.variants {
		changes = append(changes, diff(flatten(other.variants[i].Job, local), flatten(job.Job, local))...)
	}
	return slices.DeleteFunc(changes, Change.unsettled)
}

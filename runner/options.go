package runner

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/trajectory"
)

// Options say where a run goes and who hears of it. Each may be left out. The
// functions are called from several goroutines, and should return quickly.
type Options struct {
	Out   string // the run folder; runs/NAME if empty
	Fresh bool   // move an old run aside, rather than resume it

	// For debugging. Variant names the only one to run. KeepSandbox leaves a copy of each
	// attempt's sandbox, and tells Log where.
	Variant     string
	KeepSandbox bool

	// Own holds the program's own scorers, tools and sandboxes.
	Own Extensions
	// Hooks see every call of a tool, after the job's own.
	Hooks []agent.Hook

	Log      func(line string)
	Progress func(Progress)
	Pull     func(image string, done, total int64)
}

// Dir returns the folder that a run of job goes to.
func (o Options) Dir(job *Job) string {
	name := job.name()
	if job.Shard.Of > 0 {
		name += fmt.Sprintf("-shard-%d-of-%d", job.Shard.Index, job.Shard.Of)
	}
	return cmp.Or(o.Out, filepath.Join("runs", name))
}

func (o Options) moveAside(dir string) error {
	aside, err := trajectory.MoveAside(dir)
	if aside != "" && err == nil && o.Log != nil {
		o.Log("moved the old run to " + aside)
	}
	return err
}

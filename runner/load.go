package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/strictyaml"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/scoring"
)

const maxJobFile = 16 << 20

// Override sets one key of a job, as a flag does.
type Override struct {
	Key    string // a dotted path, such as agent.max_turns or scorers.0.run
	Value  string // plain text where the key takes text, and else YAML
	Origin string // for messages, such as "--samples"

	node *yaml.Node // in place of Value, if it has been parsed
}

// LoadJob reads a job file, or starts from the defaults if path is empty, and applies
// overrides in order. Paths in the file start from its folder; those in overrides, from
// the current one.
func LoadJob(path string, overrides ...Override) (*Job, error) {
	return loadOver(NewJob(), path, overrides)
}

func loadOver(job *Job, path string, overrides []Override) (*Job, error) {
	source, err := readJobFile(path)
	if err != nil {
		return nil, err
	}
	if job.source, err = strictyaml.Parse(cmp.Or(path, "the job"), source); err != nil {
		return nil, err
	}
	var ofVariants, plain []Override
	for _, o := range asFlags(overrides) {
		if strings.HasPrefix(o.Key, "sweep.") || strings.HasPrefix(o.Key, "variants.") {
			ofVariants = append(ofVariants, o)
		} else {
			plain = append(plain, o)
		}
	}
	job.dir = filepath.Dir(path)
	if err := job.apply(plain); err != nil {
		return nil, err
	}
	job.flags = plain
	for _, o := range plain {
		job.dropFromVariants(o)
	}
	for _, o := range ofVariants {
		if err := job.setByFlag(o); err != nil {
			return nil, fmt.Errorf("%s: %w", o.Origin, err)
		}
	}
	job.Name = cmp.Or(job.Name, stem(path), job.name())
	return job, nil
}

func (j *Job) name() string { return cmp.Or(j.Name, stem(j.Dataset.Path), "sweep") }

func asFlags(overrides []Override) (flags []Override) {
	for _, o := range overrides {
		o.Origin = cmp.Or(o.Origin, o.Key)
		flags = append(flags, o)
	}
	return flags
}

// with returns a job that shares nothing with j, has no variants, and is under settings.
func (j *Job) with(settings []Override) (_ *Job, err error) {
	job := NewJob()
	if job.source, err = j.source.Derive(j.alone().anchored()); err != nil {
		return nil, err
	}
	if job.dir, job.flagged = j.dir, slices.Clone(j.flagged); j.Scorers == nil { // which is not the same as none
		settings = append([]Override{{Key: "scorers", Value: "null"}}, settings...)
	}
	return job, job.apply(settings)
}

// apply decodes the job's source under settings. Those with an Origin are flags, and the others are the file's.
func (j *Job) apply(settings []Override) (err error) {
	flags := map[string]bool{}
	for _, given := range settings {
		for _, o := range j.implied(given) {
			if o.node != nil {
				err = j.source.SetNode(o.Key, o.node, j.originOf(given))
			} else {
				err = j.source.Set(o.Key, o.Value, j.originOf(given))
			}
			if err != nil {
				return err
			}
		}
		if given.Origin != "" {
			flags[given.Origin], j.flagged = true, append(j.flagged, given.Key)
		}
	}
	if err := j.source.Decode(j); err != nil {
		return err
	}
	for key, file := range j.paths() {
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(*file, "~/") {
			*file = filepath.Join(home, (*file)[2:])
		}
		if !filepath.IsAbs(*file) && !flags[j.source.Place(key)] {
			*file = filepath.Join(cmp.Or(j.dir, "."), *file)
		}
	}
	return nil
}

// anchored makes the job's paths hold from any folder, and returns it.
func (j *Job) anchored() *Job {
	for _, path := range j.paths() {
		if absolute, err := filepath.Abs(*path); err == nil {
			*path = absolute
		}
	}
	return j
}

// paths returns, by key, all the job's paths on this machine. A program of the host's has one: the folder that it runs in.
func (j *Job) paths() map[string]*string {
	paths := map[string]*string{"model.script": &j.Model.Script, "scored_from": &j.ScoredFrom, "replay_of": &j.ReplayOf}
	paths["agent.skills.dir"], paths["agent.memory.dir"] = &j.Agent.Skills.Dir, &j.Agent.Memory.Dir
	for i := range j.Agent.SessionSearch.Runs {
		paths[fmt.Sprint("agent.session_search.runs.", i)] = &j.Agent.SessionSearch.Runs[i]
	}
	maps.DeleteFunc(paths, func(_ string, path *string) bool { return *path == "" })
	if datasets.IsFile(j.Dataset.Path) {
		paths["dataset.path"] = &j.Dataset.Path
	}
	for i := range j.Scorers {
		if j.Scorers[i].Kind == scoring.Program {
			paths[fmt.Sprintf("scorers.%d.dir", i)] = &j.Scorers[i].Dir
		}
	}
	for i := range j.Agent.MCP {
		if j.Agent.MCP[i].Host {
			paths[fmt.Sprintf("agent.mcp.%d.dir", i)] = &j.Agent.MCP[i].Dir
		}
	}
	for i := range j.Agent.Hooks {
		paths[fmt.Sprintf("agent.hooks.%d.dir", i)] = &j.Agent.Hooks[i].Dir
	}
	if j.Sandbox.Command != nil {
		paths["sandbox.command.dir"] = &j.Sandbox.Command.Dir
	}
	return paths
}

func readJobFile(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the job file %s does not exist: correct the path, or write an example with `volley init`", path)
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder: name a job file, and give the run folder with --out", path)
	case strings.Contains(filepath.Base(path), ".jsonl") || info.Size() > maxJobFile:
		return nil, fmt.Errorf("%s looks like a dataset, not a job file, which is YAML of up to %d MiB: give it with --dataset", path, maxJobFile>>20)
	}
	return text.ReadFile(path, maxJobFile)
}

// implied returns an override together with what it means for the file's other keys.
func (j *Job) implied(o Override) []Override {
	var outdated []string
	all := []Override{o}
	switch was, now := j.source.Get(o.Key), o.text(); o.Key {
	case "model.name": // a real model takes the place of scripted replies
		if outdated = []string{"model.script", "model.script_digest"}; was != "" && was != now {
			outdated = append(outdated, "model.prices", "model.context_window")
		}
	case "model.provider":
		if was != now {
			outdated = []string{"model.base_url", "model.api", "model.api_key_env", "model.headers"}
		}
	case "model.base_url": // the file's key was meant for the file's server
		if p := findPreset(func(p preset) bool { return string(p.name) == j.source.Get("model.provider") }); was == "" && !p.selfHosted && !p.owns(now) {
			was = p.url
		}
		if was != "" && hostOf(was) != hostOf(now) {
			outdated = []string{"model.api_key_env", "model.headers"}
		}
	case "agent.web.service": // the file's address and key were meant for the file's service
		if was != now {
			outdated = []string{"agent.web.url", "agent.web.api_key_env"}
		}
	case "agent.toolsets":
		outdated = []string{"agent.distribution"}
	case "dataset.path":
		if !datasets.IsFile(was) && datasets.IsFile(now) {
			outdated = []string{"dataset.config", "dataset.split", "dataset.revision"}
		}
	case "sandbox.image":
		if outdated = []string{"sandbox.image_digest"}; o.Origin != "" { // a flag's is for all rows, even those that name their own
			all = append(all, Override{Key: "dataset.image", Value: now})
		}
	}
	for _, key := range outdated {
		if j.source.FromFile(key) && !slices.Contains(j.flagged, key) {
			all = append(all, Override{Key: key, Value: "null"})
		}
	}
	return all
}

func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return parsed.Hostname()
	}
	return ""
}

// stem returns a file's name without its extensions. A pattern goes by its folder.
func stem(path string) string {
	switch {
	case path == "":
		return ""
	case path == datasets.Stdin:
		return "stdin"
	case strings.ContainsAny(filepath.Base(path), "*?["):
		return stem(filepath.Dir(path))
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".gz"), ".zst")
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return name
	}
	return cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), name)
}

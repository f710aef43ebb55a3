package runner

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/internal/text"
)

const maxVariants = 1000

// wholeRunKeys are those that a variant cannot set.
var wholeRunKeys = []string{"name", "max_errors", "max_cost", "notify", "shard", "tasks", "variants", "sweep", "scored_from", "replay_of", "imported_from"}

// namedJob is the job of one variant, which has no variants of its own.
type namedJob struct {
	name string
	*Job
}

func namesOf(jobs []namedJob) (names []string) {
	for _, job := range jobs {
		names = append(names, job.name)
	}
	return names
}

// expand returns a job for each variant. A job with none is its own only variant, whose name is empty.
func (j *Job) expand() ([]namedJob, error) {
	variants, err := j.combinations()
	if err != nil {
		return nil, err
	}
	var all []namedJob
	for _, v := range variants {
		if slices.ContainsFunc(all, func(other namedJob) bool { return other.name == v.Name }) {
			return nil, j.locate(fmt.Errorf("%s gives the variant %q twice: keep one", cmp.Or(when(len(j.Sweep) > 0, "sweep"), "variants"), v.Name))
		}
		job := j.alone()
		if v.Name != "" {
			if job, err = j.with(slices.Concat(v.Settings, j.flagsInside(v.Settings))); err != nil {
				return nil, err
			}
		}
		all = append(all, namedJob{v.Name, job})
	}
	return all, nil
}

// alone returns a copy without variants, whose defaults can be filled in.
func (j *Job) alone() *Job {
	job := *j
	job.Name = j.name()
	job.Variants, job.Sweep, job.flags, job.Scorers = nil, nil, nil, slices.Clone(j.Scorers)
	job.Agent.Hooks, job.Agent.MCP = slices.Clone(j.Agent.Hooks), slices.Clone(j.Agent.MCP)
	return &job
}

// combinations crosses the named variants with the sweep.
func (j *Job) combinations() (all []Variant, err error) {
	swept := []Variant{{}}
	for _, axis := range j.Sweep {
		choices := axis.choices()
		if n := max(len(j.Variants), 1) * len(swept) * len(choices); n == 0 || n > maxVariants {
			return nil, j.locate(fmt.Errorf("sweep must give from 1 to %d variants: split it over several jobs", maxVariants))
		}
		var wider []Variant
		for _, v := range swept {
			for _, choice := range choices {
				wider = append(wider, Variant{Settings: slices.Concat(v.Settings, bySection(choice))})
			}
		}
		swept = wider
	}
	named := j.Variants
	if len(named) == 0 {
		named = Variants{{}}
	}
	for _, v := range named {
		if v.Name == "" && len(j.Variants) > 0 || len(named) > maxVariants {
			return nil, j.locate(fmt.Errorf("variants must each have a name, and be at most %d", maxVariants))
		}
		for _, s := range swept {
			one, err := j.combine(bySection(v.Settings...), s.Settings)
			if err != nil {
				return nil, err
			}
			one.Name = strings.Trim(v.Name+","+one.Name, ",")
			all = append(all, one)
		}
	}
	if len(all) > 1 && slices.ContainsFunc(all, func(v Variant) bool { return v.Name == "" }) {
		return nil, j.locate(errors.New("sweep has a value that sets nothing, or only what a flag sets, and so has no name: use variants for that"))
	}
	return all, nil
}

// combine names a variant by its swept settings.
func (j *Job) combine(own, swept []Override) (Variant, error) {
	var pairs []string
	all := slices.Concat(own, swept)
	for i, o := range all {
		if section, _, _ := strings.Cut(o.Key, "."); slices.Contains(wholeRunKeys, section) {
			return Variant{}, fmt.Errorf("%s: %s is the same for the whole run: set it outside sweep and variants", j.originOf(o), section)
		}
		if i < len(own) {
			continue
		}
		if slices.ContainsFunc(all[:i], func(other Override) bool { return other.Key == o.Key }) {
			return Variant{}, fmt.Errorf("%s: %s is swept, and is also set elsewhere in sweep or variants: keep one", j.originOf(o), o.Key)
		}
		pairs = append(pairs, o.Key+"="+o.text())
	}
	slices.Sort(pairs)
	return Variant{strings.Join(pairs, ","), all}, nil
}

// bySection takes apart the settings of a whole section, so that they add to it rather than replace it.
func bySection(settings ...Override) (all []Override) {
	for _, o := range settings {
		if !slices.Contains([]string{"dataset", "model", "agent", "sandbox"}, o.Key) || o.parsed().Kind != yaml.MappingNode {
			all = append(all, o)
			continue
		}
		for _, inner := range settingsIn(o.Key, o.parsed()) {
			inner.Origin = o.Origin
			all = append(all, inner)
		}
	}
	return all
}

func (j *Job) originOf(o Override) string {
	if o.Origin == "" && o.node != nil && o.node.Line > 0 && j.source != nil {
		return fmt.Sprintf("%s:%d", j.source.Name(), o.node.Line)
	}
	return cmp.Or(o.Origin, "the variant's "+o.Key)
}

// collapse is the inverse of expand. What all the jobs have in common stands once.
func collapse(jobs []namedJob) (*Job, error) {
	whole := jobs[0].alone()
	if jobs[0].name == "" {
		return whole, nil
	}
	for _, job := range jobs {
		whole.Variants = append(whole.Variants, Variant{Name: job.name})
	}
	for field, value := range reflect.ValueOf(whole).Elem().Fields() {
		of := func(job *Job) reflect.Value { return reflect.ValueOf(job).Elem().FieldByIndex(field.Index) }
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		differs := func(job namedJob) bool { return !reflect.DeepEqual(of(job.Job).Interface(), value.Interface()) }
		if key == "" || slices.Contains(wholeRunKeys, key) || !slices.ContainsFunc(jobs, differs) {
			continue
		}
		value.Set(of(NewJob()))
		for i, job := range jobs {
			setting := Override{Key: key, node: &yaml.Node{}}
			if err := setting.node.Encode(of(job.Job).Interface()); err != nil {
				return nil, err
			}
			whole.Variants[i].Settings = append(whole.Variants[i].Settings, setting)
		}
	}
	whole.source = nil
	whole.Concurrency = slices.MaxFunc(jobs, func(a, b namedJob) int { return a.Concurrency - b.Concurrency }).Concurrency
	return whole, nil
}

// pickVariant returns the place of the name that is wanted, or else of the only one that has it as a part or a value.
func pickVariant(names []string, wanted string) (int, error) {
	if at := slices.Index(names, wanted); at >= 0 {
		return at, nil
	}
	lacks := func(name string) bool {
		return !strings.Contains(","+name+",", ","+wanted+",") && !strings.Contains(name+",", "="+wanted+",")
	}
	if found := slices.DeleteFunc(slices.Clone(names), lacks); len(found) == 1 {
		return slices.Index(names, found[0]), nil
	}
	if len(names) == 1 && names[0] == "" {
		return 0, fmt.Errorf("there are no variants, so none is %q", wanted)
	}
	return 0, fmt.Errorf("%q names no single variant: choose from %s", wanted, listNames(names))
}

func listNames(names []string) string {
	return text.Line(strings.Trim(fmt.Sprintf("%q", names), "[]"), 2000)
}

// inVariant says which variant an error is of.
func inVariant(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	return fmt.Errorf("variant %s: %w", text.Line(name, 100), err)
}

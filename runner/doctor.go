package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env"
	"github.com/volley/volley/env/docker"
	"github.com/volley/volley/env/namespace"
	"github.com/volley/volley/internal/text"
)

// Finding is the result of one of Doctor's checks.
type Finding struct {
	Subject string
	Detail  string // what works
	Problem error  // or what does not, and its cure
}

// Doctor checks what a job needs, and reports each finding as it is made. It spends
// nothing, pulls nothing and writes nothing. It returns an error if the job could not run.
func Doctor(ctx context.Context, job *Job, report func(Finding)) error {
	var notes []string
	r := newRun(job, Options{Log: func(line string) { notes = append(notes, line) }})
	r.owner, r.dry = "", true
	defer r.close()
	var problems []error
	note := func(subject string, err error, detail func() string) bool {
		finding := Finding{Subject: subject, Problem: err}
		if err == nil {
			finding.Detail = strings.Join(append([]string{detail()}, notes...), "; ")
		}
		report(finding)
		notes, problems = nil, append(problems, err)
		return err == nil
	}
	if !note("job", r.prepareJob(), func() string { return job.Name }) {
		return cmp.Or(problems...)
	}
	rows := note("dataset", r.check(ctx), func() string { return text.Count(len(r.plan.hashes), "task") + " in " + job.Dataset.Path })
	if note("key", r.prepareModel(), r.describeKey) && r.provider != nil {
		detail, err := r.provider.probe(ctx)
		note("endpoint", err, func() string { return detail })
	}
	if rows && r.plan.needsSandbox {
		note("sandbox", r.chooseBackend(ctx, ""), func() string { return strings.TrimSpace(r.job.Sandbox.Kind + " " + r.job.Sandbox.Image) })
	}
	return cmp.Or(problems...)
}

func (r *run) describeKey() string {
	switch variable := r.job.Model.APIKeyEnv; {
	case r.provider == nil:
		return "none is needed"
	case os.Getenv(variable) == "":
		return "none will be sent"
	default:
		return variable + " is set"
	}
}

// probe asks the endpoint for its list of models, which is free.
func (p *provider) probe(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	names, err := p.api.Models(ctx)
	switch failure, _ := errors.AsType[*model.Error](err); {
	case failure != nil && failure.Class == model.Auth:
		return "", p.explain(err)
	case err != nil:
		return "", unfinished(p.explain(err))
	case slices.Contains(names, p.config.Name):
		return p.config.BaseURL + " serves " + p.config.Name, nil
	}
	// Some servers answer to any name, and some list only part of what they have.
	return fmt.Sprintf("%s answers, but does not list %s: %s", p.config.BaseURL, p.config.Name, text.Suggest(p.config.Name, names)), nil
}

// DoctorMachine reports what this machine offers to any job.
func DoctorMachine(ctx context.Context, report func(Finding)) {
	engine, err := docker.Connect(ctx, docker.Options{NoPull: true})
	if err != nil {
		report(Finding{Subject: "engine", Problem: err})
	} else {
		defer engine.Close()
		report(Finding{Subject: "engine", Detail: "Docker answers at " + engine.Host()})
		report(Finding{Subject: "image", Detail: "the default, " + defaultImage + ", is here", Problem: engine.CheckImage(ctx, defaultImage)})
	}
	sandbox, err := env.Start(ctx, namespace.Backend{}, env.Spec{})
	if err == nil {
		err = sandbox.Close()
	}
	report(Finding{Subject: "namespaces", Detail: "they work, for sandboxes without Docker", Problem: err})

	key := Finding{Subject: "key", Detail: openAIKeyEnv + " is set"}
	if os.Getenv(openAIKeyEnv) == "" {
		key.Problem = errors.New(openAIKeyEnv + " is not set: export it to use OpenAI. A local server needs no key")
	}
	report(key)
	if address := os.Getenv("OPENAI_BASE_URL"); address != "" {
		config := NewJob().Model
		config.Name = "any"
		p, err := connect(&config, 0)
		if err == nil {
			defer p.close()
			_, err = p.probe(ctx)
		}
		report(Finding{Subject: "endpoint", Detail: "OPENAI_BASE_URL answers", Problem: err})
	}
}

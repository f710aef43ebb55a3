package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/env/docker"
	"github.com/volley/volley/internal/agent/script"
	"github.com/volley/volley/internal/redact"
	"github.com/volley/volley/internal/summarise"
	"github.com/volley/volley/scoring"
)

// variant is all that a run needs for the episodes of one variant.
type variant struct {
	*run
	name string
	job  *Job // its own, which is filled in as defaults are settled

	source     source
	scorers    *scoring.Set
	script     *script.Script // for a loop agent, either this
	model      model.Model    // or this
	summariser model.Model
	judges     map[string]model.Model // by scorer
	userModel  model.Model
	models     models
	plan       *plan

	abilities    []readied
	agentSandbox bool                         // some ability needs a sandbox
	taskChecks   []func(*datasets.Task) error // that abilities make of each task
	redactor     *redact.Redactor             // nil unless the job asks for one

	backend env.Backend // nil if no episode needs a sandbox
	engine  *docker.Engine
	warm    *warmPool
	cancel  context.CancelFunc // of its episodes

	// Under the tally's lock:
	streak   int
	unpriced bool  // a reply had no cost
	stopped  error // why it may spend no more
}

// prepare does all that needs no run folder and no sandbox, cheapest first.
func (v *variant) prepare(ctx context.Context) error {
	if err := v.prepareJob(); err != nil {
		return err
	}
	if err := v.check(ctx); err != nil {
		return err
	}
	return v.prepareModels()
}

func (v *variant) prepareJob() (err error) {
	if v.trust == nil {
		v.job.settle()
	}
	v.settleDistribution()
	if v.job.Dataset.Path == "" && v.job.recordedIn() == "" && !v.serving && v.trust == nil {
		return errors.New("dataset.path is missing: name a job file, or give --dataset FILE")
	}
	if err := v.job.validate(&v.options.Own); err != nil {
		return err
	}
	var scorers []scoring.Config
	for _, scorer := range v.job.Scorers {
		scorers = append(scorers, scorer.Config)
	}
	if v.scorers, err = scoring.New(scorers, v.options.Own.Scorers); err != nil {
		return v.job.locate(err)
	}
	if config := &v.job.Model; config.Script != "" && v.job.Agent.callsModel() && v.acts() {
		if v.script, err = script.Load(config.Script); err != nil {
			return err
		}
		config.ScriptDigest = v.script.Digest()
	}
	return nil
}

// prepareModels goes in this order since each may take its endpoint, or its key, from the first.
func (v *variant) prepareModels() error {
	return cmp.Or(v.prepareModel(), v.prepareJudges(), v.prepareUserModel(), v.prepareRedactor())
}

func (v *variant) prepareModel() (err error) {
	if v.script != nil {
		v.log("the replies are scripted, from %s: no model is called", v.job.Model.Script)
	}
	if v.script != nil || !v.job.Agent.callsModel() || !v.acts() || v.serving && v.job.Model.Name == "" {
		return nil
	}
	if v.model, err = v.models.chain(&v.job.Model); err != nil {
		return v.job.locate(err)
	}
	v.summariser = v.model
	if a := &v.job.Agent; a.SummaryModel != nil && a.Compaction {
		a.SummaryModel = new(a.SummaryModel.under(&v.job.Model))
		if v.summariser, err = v.models.build(a.SummaryModel, "agent.summary_model", false); err != nil {
			return v.job.locate(err)
		}
	}
	v.model, v.summariser = v.haltOnFatal(v.model), summarise.Strict(v.haltOnFatal(v.summariser))
	return nil
}

func (v *variant) prepareJudges() error {
	v.judges = map[string]model.Model{}
	if v.job.ReplayOf != "" {
		return nil
	}
	for i := range v.job.Scorers {
		scorer := &v.job.Scorers[i]
		if scorer.Kind != scoring.Judge {
			continue
		}
		section := fmt.Sprintf("scorers.%d.model", i)
		if scorer.Model == nil && v.job.Model.Name != "" {
			v.log("the scorer %s names no model, so %s judges its own work", scorer.Label(), v.job.Model.Name)
		}
		if scorer.Model = scorer.judge(&v.job.Model); scorer.Model.Name == "" {
			return v.job.locate(fmt.Errorf("%s.name is missing: a judge needs a model, so set that key or give --model NAME", section))
		}
		judge, err := v.models.build(scorer.Model, section, false)
		if err != nil {
			return v.job.locate(err)
		}
		v.judges[scorer.Label()] = v.haltOnFatal(judge)
	}
	return nil
}

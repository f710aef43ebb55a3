package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/summarise"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/tokens"
	"github.com/volley/volley/trajectory"
	"github.com/volley/volley/trajectory/compress"
	"github.com/volley/volley/trajectory/format"
)

// CompressOptions say how to make training rows fit a budget.
type CompressOptions struct {
	MaxTokens     int // for a row's messages and tools, in the o200k encoding
	SummaryTokens int // the most for one summary; 500 if zero
	// Model, BaseURL and APIKeyEnv name the summariser. With no Model, it is the run's own.
	Model, BaseURL, APIKeyEnv string
	Timeout                   time.Duration // for one summary, with its retries; 5 minutes if zero
	Concurrency               int           // 16 if zero
}

// fitter compresses rows. A nil one, for a plain export, has nothing to report.
type fitter struct {
	options  CompressOptions
	provider *provider
	absent   error // why there is no provider

	mu     sync.Mutex
	paid   trajectory.Usage
	failed int
	last   error
	fatal  error
}

func newFitter(dir string, options CompressOptions) (*fitter, error) {
	if options.MaxTokens <= 0 || options.SummaryTokens < 0 || options.Concurrency < 0 || options.Timeout < 0 {
		return nil, errors.New("--max-tokens must be more than 0, and no limit may be negative: try --max-tokens 8000")
	}
	config := NewJob().Model
	if job, _ := storedJob(dir); job != nil && options.Model == "" {
		config.Name, config.API = job.Model.Name, job.Model.API
		if options.BaseURL == "" { // its key is for its own server only
			config.BaseURL, config.APIKeyEnv = job.Model.BaseURL, job.Model.APIKeyEnv
		}
	}
	config.Name, config.BaseURL = cmp.Or(options.Model, config.Name), cmp.Or(options.BaseURL, config.BaseURL)
	config.APIKeyEnv, config.Tries = cmp.Or(options.APIKeyEnv, config.APIKeyEnv), 3
	f := &fitter{options: options, absent: errors.New("the run had no model, so name one to write summaries with --model")}
	if config.Name != "" {
		f.provider, f.absent = connect(&config, 0)
	}
	if options.Model != "" { // the run's own model is needed only if some row is too long
		return f, f.absent
	}
	return f, nil
}

func (f *fitter) fit(ctx context.Context, sample format.Sample) ([]trajectory.Message, bool, error) {
	c := compress.Compressor{Counter: tokens.Counter{}, Summariser: summarise.With(f), SummaryTokens: f.options.SummaryTokens}
	tools := tokens.Tools(sample.Tools)
	messages, changed, err := c.Fit(ctx, sample.Messages, f.options.MaxTokens-tools)
	switch {
	case errors.Is(err, compress.ErrTooLong):
		err = fmt.Errorf("%w (the tools take %d)", err, tools)
	case err != nil:
		f.mu.Lock()
		defer f.mu.Unlock()
		f.failed, f.last = f.failed+1, err
	}
	return messages, changed, err
}

// Generate asks for a summary. After a failure that every request would meet, it asks no more.
func (f *fitter) Generate(ctx context.Context, request model.Request) (model.Reply, error) {
	f.mu.Lock()
	err := cmp.Or(f.absent, f.fatal)
	f.mu.Unlock()
	if err != nil {
		return model.Reply{}, err
	}
	timeout := cmp.Or(f.options.Timeout, 5*time.Minute)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := f.provider.Generate(limited, request)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("the model had not answered after %v", timeout)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.paid = f.paid.Add(reply.Usage); model.ClassOf(err).Fatal() {
		f.fatal = f.provider.explain(err)
		err = f.fatal
	}
	return reply, err
}

func (f *fitter) concurrency() int {
	if f == nil {
		return runtime.GOMAXPROCS(0) + 1
	}
	return cmp.Or(f.options.Concurrency, 16)
}

func (f *fitter) usage() trajectory.Usage {
	if f == nil {
		return trajectory.Usage{}
	}
	return f.paid
}

func (f *fitter) failure() error {
	if f == nil || f.failed == 0 {
		return nil
	}
	return unfinished(fmt.Errorf("%s set aside for want of a summary: %w", text.Count(f.failed, "row"), f.last))
}

func (f *fitter) close() {
	if f != nil {
		f.provider.close()
	}
}

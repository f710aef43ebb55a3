package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/anthropic"
	"github.com/volley/volley/agent/model/chat"
	"github.com/volley/volley/agent/model/responses"
	"github.com/volley/volley/internal/agent/textcalls"
	"github.com/volley/volley/internal/headers"
	"github.com/volley/volley/trajectory"
)

// stopGrace is how long a run that is stopping waits for replies that are on their way.
const stopGrace = 10 * time.Second

// client is a model behind one API, with one key.
type client interface {
	model.Model
	Encode(request model.Request) ([]byte, error)
	Models(ctx context.Context) ([]string, error)
	Close()
}

// models builds a job's models from their wrappers. Building sends nothing.
type models struct {
	log     func(format string, args ...any)
	meter   func(model.Model) model.Model // sees each try; may be nil
	grace   time.Duration
	capped  bool   // the job has a limit on cost
	trust   *trust // nil for this machine's own job
	keyless bool   // nothing will be sent, so a missing key is only noted

	members []*member
	pacers  map[string]*model.Pacer
}

// member is one model at one endpoint.
type member struct {
	config   *ModelConfig
	clients  []client
	hasKey   bool
	withheld bool // this worker may not send it the job's keys
}

// Connect returns the model that config names, with its retries, pacing, keys and prices, and a function
// that drops its connections. It sends nothing. Start config from [NewJob]'s.
func Connect(config ModelConfig) (_ model.Model, release func(), err error) {
	b := &models{log: func(string, ...any) {}}
	m, err := b.chain(&config)
	return m, b.close, err
}

// chain returns a model with its fallbacks, and fills in what config leaves to defaults.
func (b *models) chain(config *ModelConfig) (model.Model, error) {
	first, err := b.build(config, "model", len(config.Fallback) > 0)
	if err != nil || len(config.Fallback) == 0 {
		return first, err
	}
	all := []model.Model{first}
	config.Fallback = slices.Clone(config.Fallback)
	for i := range config.Fallback {
		config.Fallback[i] = config.Fallback[i].under(config)
		section := fmt.Sprint("model.fallback.", i)
		if config.Fallback[i].Tokens = config.Tokens; config.Tokens && config.Fallback[i].Name != config.Name {
			return nil, fmt.Errorf("%s.name must be %s under model.tokens, since another model's tokens are not the policy's: name another server of the same weights, or remove it", section, config.Name)
		}
		next, err := b.build(&config.Fallback[i], section, i < len(config.Fallback)-1)
		if err != nil {
			return nil, err
		}
		all = append(all, next)
	}
	return model.Fallback(all, func(line string) { b.log("%s", line) }), nil
}

// build is the one place that says in which order the wrappers go. section is for messages.
func (b *models) build(config *ModelConfig, section string, bypass bool) (model.Model, error) {
	if config.Tokens && !strings.HasPrefix(section, "model") {
		return nil, fmt.Errorf("%s.tokens is only for the agent's model, as no other is trained: remove it", section)
	}
	m, err := b.connect(config, section == "model")
	if err != nil {
		return nil, fmt.Errorf("%s.%w", section, err)
	}
	log := func(line string) { b.log("%s at %s: %s", config.Name, config.BaseURL, line) }
	var byKey []model.Model
	for _, c := range m.clients {
		try := model.Priced(c, config.Prices)
		if parser := cmp.Or(config.ToolParser, when(config.completesByHand(), "hermes")); parser != "" {
			if try, err = textcalls.Parsed(try, parser); err != nil {
				return nil, err
			}
		}
		if b.meter != nil {
			try = b.meter(try)
		}
		byKey = append(byKey, model.Linger(try, b.grace))
	}
	// Limits are a model's and an account's, so those who have both in common share a pacer.
	shared := fmt.Sprint(config.BaseURL, config.Name, config.APIKeyEnv, bypass)
	if b.pacers[shared] == nil {
		b.pacers[shared] = model.NewPacer(model.Pace{
			RequestsPerMinute: config.RequestsPerMinute, TokensPerMinute: config.TokensPerMinute,
			Backoff: config.Backoff, Patience: config.OutageTimeout, Bypass: bypass, Log: log,
		})
	}
	whole := model.Retry(b.pacers[shared].Wrap(model.KeyPool(byKey, config.Backoff, log)), config.Tries, config.Backoff)
	return model.Func(func(ctx context.Context, request model.Request) (model.Reply, error) {
		reply, err := whole.Generate(ctx, request)
		if model.ClassOf(err).Fatal() {
			err = m.explain(err)
		}
		return reply, blameOutputCap(err, request, config.MaxTokens)
	}), nil
}

// blameOutputCap turns an overflow into the job's own fault if the output cap, which some
// servers count against the window, left no room even for a prompt that is smaller than it.
// As the agent's limit, that would score every episode 0.
func blameOutputCap(err error, request model.Request, limit int) error {
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Class != model.ContextOverflow || !regexp.MustCompile(`max_(new_|completion_)?tokens|completion|output`).MatchString(failure.Message) {
		return err
	}
	size := 0
	for _, m := range request.Messages {
		if size += m.Size(); m.Role == trajectory.RoleAssistant && m.Origin == "" || size/4 >= limit {
			return err
		}
	}
	failure.Class = model.BadRequest
	return fmt.Errorf("%w: lower model.max_tokens", err)
}

// connect makes a client for each of a model's keys. An error starts with a key of config.
func (b *models) connect(config *ModelConfig, main bool) (*member, error) {
	var c checker
	if c.oneOf("provider", cmp.Or(config.Provider, string(model.OpenAI)), presetNames()...); c.err != nil {
		return nil, c.err
	}
	if err := cmp.Or(config.resolve(), config.validate(main, b.capped)); err != nil {
		return nil, err
	}
	withheld := b.trust.strip(config)
	if withheld {
		b.log("warning: %s gets no key, as no --allow-endpoint names it", config.BaseURL)
	}
	keys, err := config.keys()
	if err != nil && b.keyless {
		b.log("warning: %v", err)
	} else if err != nil {
		return nil, err
	}
	endpoint, err := config.endpoint(keys)
	if err != nil && (!b.keyless || !errors.Is(err, headers.ErrUnset)) {
		return nil, err
	}
	m := &member{config: config, hasKey: len(keys) > 0, withheld: withheld}
	if !m.hasKey {
		keys = []string{""}
	}
	for _, endpoint.Key = range keys {
		switch config.API {
		case apiResponses:
			m.clients = append(m.clients, responses.New(endpoint))
		case apiAnthropic:
			m.clients = append(m.clients, anthropic.New(endpoint))
		default:
			m.clients = append(m.clients, chat.New(endpoint))
		}
	}
	if b.members = append(b.members, m); b.pacers == nil {
		b.pacers = map[string]*model.Pacer{}
	}
	return m, nil
}

func (b *models) close() {
	for _, m := range b.members {
		for _, c := range m.clients {
			c.Close()
		}
	}
}

// keys reads the key variables, each of which may hold several keys with commas between.
func (m *ModelConfig) keys() (keys []string, err error) {
	for _, variable := range m.APIKeyEnv {
		found := splitCommas(os.Getenv(variable))
		switch {
		case strings.ContainsFunc(strings.Join(found, ""), func(r rune) bool { return r < ' ' || r > '~' }):
			return nil, fmt.Errorf("api_key_env: the key in %s holds a line break or another odd character: set it again", variable)
		case len(found) == 0 && !keyOptional(variable, m.BaseURL):
			return nil, fmt.Errorf("api_key_env: %s needs a key, and %s is not set: export %[2]s=..., or name another server with --base-url", m.BaseURL, variable)
		}
		keys = append(keys, found...)
	}
	return keys, nil
}

func (m *ModelConfig) endpoint(keys []string) (e model.Endpoint, err error) {
	e = model.Endpoint{
		Provider: model.Provider(m.Provider), Model: m.Name, BaseURL: m.BaseURL, Secrets: slices.Clone(keys),
		IdleTimeout: m.IdleTimeout, Timeout: m.Timeout, Temperature: m.Temperature, TopP: m.TopP, MaxTokens: m.MaxTokens, Seed: m.Seed,
		Stop: m.Stop, Tokens: m.Tokens, ReasoningEffort: m.ReasoningEffort, NoCache: m.Cache != nil && !*m.Cache, ExtraBody: map[string]json.RawMessage{},
	}
	if m.Routing != "" {
		e.ExtraBody["provider"] = json.RawMessage(m.Routing)
	}
	for name, value := range m.ExtraBody {
		e.ExtraBody[name] = json.RawMessage(cmp.Or(value, "null"))
	}
	var secrets []string
	e.Headers, secrets, err = headers.Expand(m.Headers)
	e.Secrets = append(e.Secrets, secrets...)
	return e, err
}

// explain adds the cure to a failure that stops a run.
func (m *member) explain(err error) error {
	cure := "check that the server is running, and that base_url is right: it usually ends in /v1"
	switch class := model.ClassOf(err); {
	case class == model.Auth && m.withheld:
		cure = "no key was sent: start the workers with --allow-endpoint " + m.config.BaseURL
	case class == model.Auth && !m.hasKey:
		cure = "no key was sent: put it in a variable, and name that with --api-key-env"
	case class == model.Auth:
		cure = "check the key in " + strings.Join(m.config.APIKeyEnv, ", ")
	case class == model.UnknownModel:
		cure = "check the model's name: `volley doctor` lists what the server has"
	case class == model.NoTokens:
		cure = "for llama-server add --provider llama.cpp; else model.tokens needs a vLLM or SGLang that knows return_token_ids, with no proxy that drops it"
	case class == model.Billing:
		cure = "add credit, or raise the limit"
	case class == model.Down && !model.NoAPI(err):
		cure = "wait until it is back, or add a model.fallback"
	}
	return fmt.Errorf("%s: %w;\n%s", m.config.BaseURL, err, cure)
}

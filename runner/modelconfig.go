package runner

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/agent/textcalls"
	"github.com/volley/volley/trajectory"
)

// ModelConfig is the model section of a job, and also describes a fallback or a
// summariser. docs/models.md describes each key.
type ModelConfig struct {
	Name      string            `yaml:"name,omitempty"`
	Provider  string            `yaml:"provider,omitempty"`
	BaseURL   string            `yaml:"base_url,omitempty"`
	APIKeyEnv Names             `yaml:"api_key_env,omitempty"`
	API       string            `yaml:"api,omitempty"`
	Headers   map[string]string `yaml:"headers,omitempty"`

	Script       string `yaml:"script,omitempty"`
	ScriptDigest string `yaml:"script_digest,omitempty"` // filled in by a run

	Temperature     *float64        `yaml:"temperature,omitempty"`
	TopP            *float64        `yaml:"top_p,omitempty"`
	MaxTokens       int             `yaml:"max_tokens,omitempty"`
	ReasoningEffort string          `yaml:"reasoning_effort,omitempty"`
	Seed            *int64          `yaml:"seed,omitempty"`
	Stop            []string        `yaml:"stop,omitempty"`
	ExtraBody       map[string]JSON `yaml:"extra_body,omitempty"`
	Routing         JSON            `yaml:"routing,omitempty"`
	Prefill         []Prefill       `yaml:"prefill,omitempty"`
	ToolParser      string          `yaml:"tool_parser,omitempty"`
	Tokens          bool            `yaml:"tokens,omitempty"`
	ContextWindow   int             `yaml:"context_window,omitempty"`
	Cache           *bool           `yaml:"cache,omitempty"` // true if nil
	Prices          model.Prices    `yaml:"prices,omitempty"`

	Tries             int           `yaml:"tries"`
	Backoff           time.Duration `yaml:"backoff"`
	IdleTimeout       time.Duration `yaml:"idle_timeout"`
	Timeout           time.Duration `yaml:"timeout"`
	OutageTimeout     time.Duration `yaml:"outage_timeout"`
	RequestsPerMinute float64       `yaml:"requests_per_minute,omitempty"`
	TokensPerMinute   float64       `yaml:"tokens_per_minute,omitempty"`

	Fallback []ModelConfig `yaml:"fallback,omitempty"`
}

// Prefill is a message that goes before each task's prompt.
type Prefill struct {
	Role    trajectory.Role `yaml:"role"`
	Content string          `yaml:"content"`
}

// Names is a list of names, which YAML may also give as one text with commas.
type Names []string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (n *Names) UnmarshalYAML(node *yaml.Node) error {
	*n = nil
	for _, item := range append([]*yaml.Node{node}, node.Content...) {
		if item.Kind == yaml.MappingNode {
			return errors.New("give a name, or a list of names")
		}
		*n = append(*n, splitCommas(item.Value)...)
	}
	return nil
}

// MarshalYAML implements [yaml.Marshaler].
func (n Names) MarshalYAML() (any, error) { return strings.Join(n, ","), nil }

func splitCommas(s string) (parts []string) {
	for part := range strings.SplitSeq(s, ",") {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// under returns a fallback's or summariser's config with the main model's tries and
// timeouts. One that names no endpoint is at the main model's, with its key.
func (m ModelConfig) under(main *ModelConfig) ModelConfig {
	if m.Provider == "" && m.BaseURL == "" {
		m.Provider, m.BaseURL, m.API = main.Provider, main.BaseURL, cmp.Or(m.API, main.API)
		if m.APIKeyEnv == nil {
			m.APIKeyEnv = main.APIKeyEnv
		}
		if m.Headers == nil {
			m.Headers = main.Headers
		}
	}
	m.Tries, m.Backoff = cmp.Or(m.Tries, main.Tries), cmp.Or(m.Backoff, main.Backoff)
	m.IdleTimeout, m.Timeout = cmp.Or(m.IdleTimeout, main.IdleTimeout), cmp.Or(m.Timeout, main.Timeout)
	m.OutageTimeout = cmp.Or(m.OutageTimeout, main.OutageTimeout)
	return m
}

// validate checks a config that has been resolved. An error starts with the key, within the section.
func (m *ModelConfig) validate(main, capped bool) error {
	var c checker
	c.need(m.Name != "", "name", "is missing: give --model NAME, or try the tasks without a model with --agent oracle")
	c.oneOf("api", m.API, apiChat, apiResponses, apiAnthropic)
	c.oneOf("tool_parser", cmp.Or(m.ToolParser, "hermes"), textcalls.Names()...)
	c.oneOf("reasoning_effort", cmp.Or(m.ReasoningEffort, "none"), "none", "minimal", "low", "medium", "high", "xhigh", "max")
	c.need(m.Temperature == nil || *m.Temperature >= 0 && *m.Temperature <= 100, "temperature", notNegative)
	c.need(m.TopP == nil || *m.TopP >= 0 && *m.TopP <= 1, "top_p", "must be from 0 to 1")
	c.need(m.MaxTokens >= 0, "max_tokens", notNegative)
	c.need(m.ContextWindow >= 0, "context_window", notNegative)
	c.need(m.RequestsPerMinute == 0 || m.RequestsPerMinute >= 0.01, "requests_per_minute", positive)
	c.need(m.TokensPerMinute == 0 || m.TokensPerMinute >= 1, "tokens_per_minute", positive)
	c.need(m.Tries > 0, "tries", positive)
	c.need(m.Backoff > 0, "backoff", positive)
	c.need(m.IdleTimeout > 0, "idle_timeout", positive)
	c.need(m.Timeout > 0, "timeout", positive)
	c.need(m.OutageTimeout > 0, "outage_timeout", positive)
	c.need(m.Routing == "" || m.Provider == string(model.OpenRouter) && m.Routing[0] == '{', "routing", "must be a map, and is only for the provider openrouter")
	c.need(main || m.Fallback == nil && m.Prefill == nil && m.Script == "" && m.ContextWindow == 0, "fallback,", "prefill, script and context_window are only for the main model")
	for i, message := range m.Prefill {
		c.oneOf(fmt.Sprintf("prefill.%d.role", i), string(message.Role), "system", "user", "assistant")
	}
	m.checkSupport(&c)
	m.checkSecrets(&c)
	p := m.Prices
	c.need(!slices.ContainsFunc([]*float64{p.Input, p.Output, p.CachedInput, p.CacheWrite}, func(price *float64) bool {
		return price != nil && !(*price >= 0 && *price < 1e9)
	}), "prices", notNegative)
	c.need(!capped || p == model.Prices{} || p.Input != nil && p.Output != nil && p.CachedInput != nil && (p.CacheWrite != nil || m.API != apiAnthropic),
		"prices", "must be complete under a limit on cost: give input, output and cached_input, and for Anthropic's API cache_write")
	return c.err
}

// checkSupport refuses a setting that the provider would refuse, at every call.
func (m *ModelConfig) checkSupport(c *checker) {
	claude := m.Provider == string(model.Anthropic) && m.API == apiAnthropic
	responses := m.Provider == string(model.OpenAI) && m.API == apiResponses
	c.need(!claude || m.Temperature == nil, "temperature", "is not in Anthropic's API: remove it")
	c.need(!claude || m.TopP == nil, "top_p", "is not in Anthropic's API: remove it")
	c.need(!claude || m.Seed == nil, "seed", "is not in Anthropic's API: remove it")
	c.need(!responses || m.Seed == nil, "seed", "is not in OpenAI's Responses API: remove it, or set api: chat")
	c.need(!responses || m.Stop == nil, "stop", "is not in OpenAI's Responses API: remove it, or set api: chat")
	hosted := hostedAt(m.BaseURL)
	c.need(!m.Tokens || hosted.name == "" && m.Provider != string(model.Ollama), "tokens",
		fmt.Sprintf("needs token ids, which %s does not give: serve the model with vLLM, SGLang or llama.cpp, and name that in base_url", cmp.Or(string(hosted.name), m.Provider)))
	c.need(!m.Tokens || m.API == apiChat, "tokens", "needs token ids, which the API "+m.API+" does not give: set api: chat")
}

// checkSecrets keeps keys out of the job, which is stored. It shows no value, as one may be a key.
func (m *ModelConfig) checkSecrets(c *checker) {
	for _, variable := range m.APIKeyEnv {
		c.need(regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(variable), "api_key_env", "must be the name of a variable that holds the key, not the key")
	}
}

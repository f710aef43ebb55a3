package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/agent/model/chat"
)

const (
	apiChat = "chat"

	openAIURL    = "https://api.openai.com/v1"
	openAIKeyEnv = "OPENAI_API_KEY" // the name of a variable

	// stopGrace is how long a run that is stopping waits for replies that are on their way.
	stopGrace = 10 * time.Second
)

// provider is a model that is ready to call.
type provider struct {
	model.Model
	config *ModelConfig
	api    *chat.Model
}

// connect fills in what config leaves to defaults, and finds its key. It sends nothing.
func connect(config *ModelConfig, grace time.Duration) (*provider, error) {
	if config.Name == "" {
		return nil, errors.New("model.name is missing: give --model NAME, or try the tasks without a model with --agent oracle")
	}
	ownURL := strings.TrimRight(cmp.Or(os.Getenv("OPENAI_BASE_URL"), openAIURL), "/")
	config.API = cmp.Or(config.API, apiChat)
	config.BaseURL = strings.TrimSuffix(strings.TrimRight(cmp.Or(config.BaseURL, ownURL), "/"), "/chat/completions")
	address, err := url.Parse(config.BaseURL)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, errors.New("model.base_url must be a URL such as http://localhost:8000/v1")
	case address.User != nil || address.RawQuery != "":
		return nil, errors.New("model.base_url may hold no password or query, since it is stored: put the key in a variable, and name that in model.api_key_env")
	}
	// OpenAI's key goes only where OpenAI's own tools would send it, unless the job says otherwise.
	if config.APIKeyEnv == "" && (config.BaseURL == ownURL || config.BaseURL == openAIURL) {
		config.APIKeyEnv = openAIKeyEnv
	}
	key, err := findKey(config.APIKeyEnv, address)
	if err != nil {
		return nil, err
	}
	endpoint := model.Endpoint{
		Model: config.Name, BaseURL: config.BaseURL, Key: key, IdleTimeout: config.IdleTimeout, Timeout: config.Timeout,
		Temperature: config.Temperature, TopP: config.TopP, MaxTokens: config.MaxTokens, Seed: config.Seed,
		ExtraBody: map[string]json.RawMessage{},
	}
	for name, value := range config.ExtraBody {
		endpoint.ExtraBody[name] = json.RawMessage(cmp.Or(value, "null"))
	}
	api := chat.New(endpoint)
	return &provider{model.Retry(model.Linger(api, grace), config.Tries, config.Backoff), config, api}, nil
}

func (p *provider) close() {
	if p != nil {
		_ = p.api.Close()
	}
}

func findKey(variable string, address *url.URL) (string, error) {
	if variable == "" {
		return "", nil
	}
	// The value is not shown, as it may be the key itself.
	if !regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`).MatchString(variable) {
		return "", errors.New("model.api_key_env must be the name of a variable that holds the key, not the key")
	}
	key := strings.TrimSpace(os.Getenv(variable))
	switch {
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return "", fmt.Errorf("the key in %s holds a line break or another odd character: set it again", variable)
	case key == "" && (variable != openAIKeyEnv || !isLocal(address)):
		return "", fmt.Errorf("%s needs a key, and %s is not set: export %[2]s=..., or name another server with --base-url", address.Host, variable)
	}
	return key, nil
}

// isLocal reports whether a server is on this machine or its own network, where keys are optional.
func isLocal(address *url.URL) bool {
	host := address.Hostname()
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified()
	}
	return address.Scheme == "http" || host == "localhost"
}

// explain adds the cure to a failure that stops a run.
func (p *provider) explain(err error) error {
	cure := "check that the server is running, and that model.base_url is right: it usually ends in /v1"
	switch class := model.ClassOf(err); {
	case class == model.Auth && (p.config.APIKeyEnv == "" || os.Getenv(p.config.APIKeyEnv) == ""):
		cure = "no key was sent: put it in a variable, and name that with --api-key-env"
	case class == model.Auth:
		cure = "check the key in " + p.config.APIKeyEnv
	case class == model.UnknownModel:
		cure = "check model.name: `volley doctor` lists what the server has"
	case class == model.Billing:
		cure = "add credit, or raise the limit"
	}
	return fmt.Errorf("%s: %w\n%s", p.config.BaseURL, err, cure)
}

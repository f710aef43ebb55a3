// Package web lets an agent search the web and read its pages. The requests come from this machine, not from the sandbox.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// The search services.
const (
	SearXNG = "searxng"
	Brave   = "brave"
)

const userAgent = "volley (https://github.com/volley/volley)"

// Config names a search service, and limits what is read. A value that is zero takes its default.
type Config struct {
	Service   string `yaml:"service,omitempty"`
	URL       string `yaml:"url,omitempty"`
	APIKeyEnv string `yaml:"api_key_env,omitempty"`
	Results   int    `yaml:"results,omitempty"` // 5

	Tries             int           `yaml:"tries,omitempty"`   // of one search; 6
	Backoff           time.Duration `yaml:"backoff,omitempty"` // before the second; 1s
	RequestsPerMinute float64       `yaml:"requests_per_minute,omitempty"`
	Timeout           time.Duration `yaml:"timeout,omitempty"` // of one try or page; 30s

	// Allow has the hosts, addresses and blocks whose pages may be read though they are not public.
	Allow []string `yaml:"allow,omitempty,flow"`
}

// KeyVariable returns the name of the variable that holds the service's key, or "" if it takes none.
func KeyVariable(c Config) string {
	if c.Service == Brave {
		return cmp.Or(c.APIKeyEnv, "BRAVE_API_KEY")
	}
	return c.APIKeyEnv
}

// Client searches and reads for any number of episodes. It keeps no cookies, so none can reach another through it.
type Client struct {
	config  Config
	key     string
	pace    *rate.Limiter
	service *http.Client
	pages   *http.Client
	guard   *guard
}

// New returns a client that the caller must close. With keyless it does not miss a key. An error starts with the YAML name of what is wrong.
func New(config Config, keyless bool) (_ *Client, err error) {
	if config.Service == Brave {
		config.URL = cmp.Or(config.URL, "https://api.search.brave.com/res/v1")
	}
	config.Results, config.Tries = cmp.Or(config.Results, 5), cmp.Or(config.Tries, 6)
	config.Backoff, config.Timeout = cmp.Or(config.Backoff, time.Second), cmp.Or(config.Timeout, 30*time.Second)
	c := &Client{config: config, key: strings.TrimSpace(os.Getenv(KeyVariable(config))), pace: rate.NewLimiter(rate.Inf, 1)}
	if err := c.check(keyless); err != nil {
		return nil, err
	}
	if c.guard, err = newGuard(config.Allow); err != nil {
		return nil, err
	}
	if config.RequestsPerMinute > 0 {
		c.pace.SetLimit(rate.Limit(config.RequestsPerMinute / 60))
	}
	c.service = &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}, Timeout: config.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // a query can choose where to, and the key would follow
	}
	c.pages = &http.Client{ // with no proxy, which would dial in the guard's place
		Transport: &http.Transport{DialContext: c.guard.connect, ForceAttemptHTTP2: true, MaxIdleConns: 32, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 256 << 10},
		Timeout:   config.Timeout, CheckRedirect: checkRedirect,
	}
	return c, nil
}

func (c *Client) check(keyless bool) error {
	config := &c.config
	switch address, err := url.Parse(config.URL); {
	case config.Service != SearXNG && config.Service != Brave:
		return errors.New("service must be searxng or brave, as the web tools need a search service")
	case err != nil || !isWeb(address) || address.RawQuery+address.Fragment != "":
		return errors.New("url must be the service's address, such as https://search.example.org, with no query")
	case address.User != nil:
		return errors.New("url would be stored with its password: put USER:PASSWORD in a variable, and name that in api_key_env")
	case strings.ContainsFunc(config.APIKeyEnv, func(r rune) bool { return r != '_' && (r < 'A' || r > 'Z') && (r < '0' || r > '9') }):
		return errors.New("api_key_env must be the name of a variable, in capitals, and not the key itself")
	case KeyVariable(*config) != "" && c.key == "" && !keyless:
		return fmt.Errorf("api_key_env: %s is not set: export the search service's key in it", KeyVariable(*config))
	case strings.ContainsFunc(c.key, func(r rune) bool { return r < ' ' || r > '~' }):
		return fmt.Errorf("api_key_env: %s holds a character that no key has: export it again", KeyVariable(*config))
	case config.Results < 1 || config.Results > 20:
		return errors.New("results must be from 1 to 20")
	case config.Tries < 0 || config.Backoff < 0 || config.Timeout < 0 || !(config.RequestsPerMinute >= 0):
		return errors.New("tries and backoff, timeout and requests_per_minute cannot be negative")
	}
	return nil
}

func isWeb(address *url.URL) bool {
	return (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != ""
}

// Close ends the idle connections.
func (c *Client) Close() {
	c.service.CloseIdleConnections()
	c.pages.CloseIdleConnections()
}

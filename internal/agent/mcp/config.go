// Package mcp gives an agent the tools of a Model Context Protocol server. It is the only user of that protocol's SDK.
package mcp

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Server is a job's description of a server: a command that speaks over stdio, or a URL. docs/tools.md has each key.
type Server struct {
	Name string `yaml:"name"`

	Run     string            `yaml:"run,omitempty"`
	Env     map[string]string `yaml:"env,omitempty"`
	Host    bool              `yaml:"host,omitempty"` // on this machine, and not in the sandbox
	Dir     string            `yaml:"dir,omitempty"`
	PassEnv []string          `yaml:"pass_env,omitempty,flow"`

	URL     string            `yaml:"url,omitempty"`
	Headers map[string]string `yaml:"headers,omitempty"`

	Include []string      `yaml:"include,omitempty,flow"` // globs over the server's own names; all if empty
	Exclude []string      `yaml:"exclude,omitempty,flow"`
	Timeout time.Duration `yaml:"timeout,omitempty"` // of its start, and of each call; a minute if zero
	// Stateful means that a session remembers its calls, so a new one must get those of an earlier attempt again.
	Stateful bool `yaml:"stateful,omitempty"`
}

// Outside reports whether the server lies beyond the episode's sandbox.
func Outside(s Server) bool { return s.Host || s.URL != "" }

// Check returns an error that starts with the key that is wrong.
func Check(s Server) error {
	address, err := url.Parse(s.URL)
	switch {
	case !regexp.MustCompile(`^[a-zA-Z][\w-]{0,23}$`).MatchString(s.Name):
		return errors.New("name must start with a letter, and have at most 24 letters, digits, _ and -")
	case (strings.TrimSpace(s.Run) == "") == (s.URL == ""):
		return errors.New("run or url must be given, and not both")
	case regexp.MustCompile(`\{\{\s*\w+\s*\}\}`).MatchString(s.Run):
		return errors.New("run is no template: put what differs between rows in dataset.files")
	case s.URL != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return errors.New("url must start with http:// or https://")
	case s.URL != "" && (address.User != nil || regexp.MustCompile(`(?i)(auth|key|token|secret)\w*=`).MatchString(address.RawQuery)):
		return errors.New("url holds a key, which would be stored with the run: give it in headers, as ${NAME}")
	case s.URL != "" && (s.Host || len(s.Env) > 0):
		return errors.New("url is for a server that runs already, so it takes neither host nor env")
	case s.URL == "" && len(s.Headers) > 0:
		return errors.New("headers are only for a url")
	case !s.Host && len(s.PassEnv) > 0:
		return errors.New("pass_env is only for `host: true`: a server in the sandbox has those of sandbox.pass_env, which the agent sees too")
	case !s.Host && s.Dir != "":
		return errors.New("dir is only for `host: true`: a server in the sandbox starts in the workdir")
	case s.Timeout < 0:
		return errors.New("timeout must be more than 0")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if !regexp.MustCompile(`^[a-zA-Z_]\w*$`).MatchString(name) || strings.ContainsRune(s.Env[name], 0) {
			return fmt.Errorf("env.%s is not a variable that a shell can have", name)
		}
	}
	for i, glob := range slices.Concat(s.Include, s.Exclude) {
		if !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%s has %q, which is no glob such as read_*", map[bool]string{true: "include", false: "exclude"}[i < len(s.Include)], glob)
		}
	}
	return nil
}

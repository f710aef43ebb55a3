// Package hub downloads files from the Hugging Face hub, and keeps them in the user's cache.
package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
)

var repoName = text.Pattern(`^\w[\w.-]*/\w[\w.-]*$`)

// IsName reports whether name is like owner/name.
func IsName(name string) bool { return repoName().MatchString(name) }

// Kind says what a repository holds.
type Kind string

// The kinds.
const (
	Dataset Kind = "dataset"
	Model   Kind = "model"
)

// Repo is one repository on the hub, and its cache.
type Repo struct {
	endpoint *url.URL
	kind     Kind
	name     string
	page     string // its path below the endpoint
	token    string
	offline  bool
	cache    string
	client   *http.Client
	log      func(string)
}

// Open returns the repository owner/name, without a request yet. It honours the
// variables of the hub's own tools. log, which may be nil, hears of downloads.
func Open(kind Kind, name string, log func(string)) (*Repo, error) {
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT is not an address: write it like https://huggingface.co")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("there is no folder for the cache (%w): set HOME", err)
	}
	if log == nil {
		log = func(string) {}
	}
	h := &Repo{
		endpoint: endpoint, kind: kind, name: name, page: name, token: token(), log: log,
		offline: slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv("HF_HUB_OFFLINE"))),
		cache:   filepath.Join(cache, "volley", "hub", name),
	}
	if kind == Dataset {
		h.page = "datasets/" + name
	}
	h.client = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}, CheckRedirect: h.redirect}
	return h, nil
}

// Close ends the connections that are left open.
func (h *Repo) Close() { h.client.CloseIdleConnections() }

// token looks where the hub's own tools do.
func token() string {
	if token := strings.TrimSpace(os.Getenv("HF_TOKEN")); token != "" {
		return token
	}
	home, _ := os.UserHomeDir()
	dir := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "huggingface"))
	token, _ := os.ReadFile(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(dir, "token")))
	return strings.TrimSpace(string(token))
}

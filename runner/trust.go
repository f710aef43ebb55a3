package runner

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/volley/volley/internal/agent/mcp"
	"github.com/volley/volley/internal/agent/web"
	"github.com/volley/volley/runner/internal/part"
)

// trust is nil for this machine's own job, which may do anything.
type trust part.Trust

func (t *trust) allows(address string) bool {
	pathOf := func(address string) string {
		parsed, _ := url.Parse(address) // it has an origin
		return strings.TrimSuffix(path.Clean("/"+parsed.Path), "/") + "/"
	}
	return t == nil || slices.ContainsFunc(t.Endpoints, func(endpoint string) bool {
		return origin(address) != "" && origin(address) == origin(endpoint) && strings.HasPrefix(pathOf(address), pathOf(endpoint))
	})
}

// strip takes from a resolved model the keys that may not go to its endpoint, and reports whether there were any.
func (t *trust) strip(m *ModelConfig) (stripped bool) {
	if t.allows(m.BaseURL) {
		return false
	}
	keys, headers := slices.Clone(m.APIKeyEnv), maps.Clone(m.Headers)
	keys = slices.DeleteFunc(keys, func(variable string) bool {
		return !findPreset(func(p preset) bool { return p.keyEnv == variable && !p.selfHosted }).owns(m.BaseURL)
	})
	maps.DeleteFunc(headers, func(_, value string) bool { return strings.Contains(value, "${") })
	stripped = len(keys) < len(m.APIKeyEnv) || len(headers) < len(m.Headers)
	m.APIKeyEnv, m.Headers = keys, headers
	return stripped
}

// admit refuses a job that would use this machine beyond its sandboxes, or send its variables where they may not go.
func (t *trust) admit(job *Job) error {
	refuse := func(what string) error {
		return fmt.Errorf("the job would use this worker's own machine, by %s: start workers with --allow-host if you trust whoever submits", what)
	}
	s := &job.Sandbox
	switch paths := job.paths(); {
	case job.recordedIn() != "":
		return refuse("a run of its own")
	case t.Host:
	case !s.isolates() && s.Kind != sandboxAuto:
		return refuse("sandbox.kind " + s.Kind)
	case len(s.PassEnv) > 0:
		return refuse("sandbox.pass_env")
	case len(job.Agent.Web.Allow) > 0:
		return refuse("agent.web.allow")
	case slices.ContainsFunc(job.Agent.MCP, func(s mcp.Server) bool { return len(s.PassEnv) > 0 }):
		return refuse("an MCP server's pass_env")
	default:
		if delete(paths, "model.script"); len(paths) > 0 {
			return refuse(strings.TrimSuffix(slices.Sorted(maps.Keys(paths))[0], ".dir"))
		}
	}
	if search := job.Agent.Web; web.KeyVariable(search) != "" && !t.allows(search.URL) && (search.Service != web.Brave || search.URL+search.APIKeyEnv != "") {
		return fmt.Errorf("agent.web would send a variable of this worker's to %s: start workers with --allow-endpoint for it", cmp.Or(search.URL, search.Service))
	}
	values := flatten(job, regexp.MustCompile(`^`+anyModel+`\.`)) // a model's keys are stripped
	for _, key := range slices.Sorted(maps.Keys(values)) {
		section, _, isHeader := strings.Cut(key, ".headers.")
		if address := values[section+".url"]; isHeader && strings.Contains(values[key], "${") && !t.allows(address) {
			return fmt.Errorf("%s would send a variable of this worker's to %s: start workers with --allow-endpoint for it", key, address)
		}
	}
	return nil
}

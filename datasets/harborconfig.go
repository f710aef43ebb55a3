package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/tree"
)

// harborConfig is a task.toml. Like Harbor, it ignores keys that it does not know.
type harborConfig struct {
	Task      struct{ Name string }
	Metadata  map[string]any
	Steps     []struct{}
	Artifacts []any // each a path, or a table with a source
	Solution  struct{ Env map[string]scalar }

	Environment harborEnvironment
	Agent       harborPhase
	Verifier    struct {
		harborPhase
		Env             map[string]scalar
		EnvironmentMode string `toml:"environment_mode"`
		Environment     *harborEnvironment
		Collect         []struct {
			harborPhase
			Command, Service string
		}
	}
}

type harborPhase struct {
	Timeout     float64 `toml:"timeout_sec"`
	User        scalar
	NetworkMode string `toml:"network_mode"`
}

type harborEnvironment struct {
	DockerImage   string  `toml:"docker_image"`
	BuildTimeout  float64 `toml:"build_timeout_sec"`
	NetworkMode   string  `toml:"network_mode"`
	AllowInternet *bool   `toml:"allow_internet"`
	OS, Workdir   string
	CPUs, GPUs    float64
	MemoryMB      float64 `toml:"memory_mb"`
	Memory        string  // as in 2G, before memory_mb
	TPU           *struct{}
	MCPServers    []struct{} `toml:"mcp_servers"`
	SkillsDir     string     `toml:"skills_dir"`
	Env           map[string]scalar
	Healthcheck   *struct {
		Command     string
		Interval    float64 `toml:"interval_sec"`
		Timeout     float64 `toml:"timeout_sec"`
		StartPeriod float64 `toml:"start_period_sec"`
		Retries     int
	}
}

// scalar is text, which TOML may also give as a number.
type scalar struct{ text string }

func (s *scalar) UnmarshalText(written []byte) error {
	s.text = string(written)
	return nil
}

func seconds(given, usual float64) time.Duration {
	return time.Duration(min(cmp.Or(max(given, 0), usual), 1e9) * float64(time.Second))
}

func (c *harborConfig) unsupported(dir string) unsupported {
	own, tests := &c.Environment, cmp.Or(c.Verifier.Environment, &c.Environment)
	compose := exists(dir, "environment", "docker-compose.yaml") || exists(dir, "environment", "docker-compose.yml")
	for _, collect := range c.Verifier.Collect {
		compose = compose || cmp.Or(collect.Service, "main") != "main"
	}
	switch {
	case len(c.Steps) > 0:
		return "several steps ([[steps]])"
	case compose:
		return "Docker Compose"
	case own.GPUs+tests.GPUs > 0 || own.TPU != nil:
		return "a GPU or TPU"
	case !strings.EqualFold(cmp.Or(own.OS, "linux"), "linux"):
		return unsupported("the operating system " + own.OS)
	case slices.Contains([]string{cmp.Or(c.Agent.NetworkMode, own.NetworkMode), cmp.Or(c.Verifier.NetworkMode, tests.NetworkMode)}, "allowlist"):
		return "a network allowlist"
	case len(own.MCPServers) > 0:
		return "MCP servers (mcp_servers)"
	case own.SkillsDir != "":
		return "skills (skills_dir)"
	}
	return ""
}

// harborReader turns the parts of a task.toml into a task, and keeps its first problem.
type harborReader struct {
	dir      string
	allowEnv []string
	err      error
}

func (r *harborReader) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

func (c *harborConfig) fill(task *Task, dir string, allowEnv []string) error {
	r, v := &harborReader{dir: dir, allowEnv: allowEnv}, &c.Verifier
	if !exists(dir, "tests", "test.sh") {
		return errors.New("the task has no tests/test.sh: add it")
	}
	task.Sandbox, task.Timeout = r.needs(&c.Environment, c.Agent, "environment"), seconds(c.Agent.Timeout, 0)
	if task.Sandbox.Image == "" {
		r.fail("the task has neither environment/Dockerfile nor a docker_image: add one")
	}
	h := &Harbor{
		TestsDir: filepath.Join(dir, "tests"), TestsEnv: r.expand(v.Env), TestsTimeout: seconds(v.Timeout, 600),
		Separate: v.EnvironmentMode == "separate" || v.Environment != nil,
	}
	if !slices.Contains([]string{"", "shared", "separate"}, v.EnvironmentMode) {
		r.fail("environment_mode cannot be %q: choose shared or separate", v.EnvironmentMode)
	}
	tests := *cmp.Or(v.Environment, &c.Environment)
	if h.Separate && v.Environment == nil && exists(dir, "tests", "Dockerfile") {
		tests.DockerImage = ""
	}
	if h.Tests = r.needs(&tests, v.harborPhase, "tests"); !h.Separate {
		h.Tests = Needs{User: h.Tests.User, Network: h.Tests.Network}
	}
	for _, collect := range v.Collect {
		h.Collect = append(h.Collect, Command{collect.Command, collect.User.text, seconds(collect.Timeout, 60)})
	}
	if check := c.Environment.Healthcheck; check != nil {
		h.Health = &HealthCheck{
			Command:  Command{Script: check.Command, Timeout: seconds(check.Timeout, 30)},
			Interval: seconds(check.Interval, 5), StartPeriod: seconds(check.StartPeriod, 0), Retries: cmp.Or(check.Retries, 3),
		}
	}
	if exists(dir, "solution", "solve.sh") {
		// Only the oracle needs the solution's variables, so one that is not allowed stays as it is written.
		h.SolutionDir, h.SolutionEnv = filepath.Join(dir, "solution"), (&harborReader{allowEnv: allowEnv}).expand(c.Solution.Env)
		task.Solution = "/solution/solve.sh"
	}
	task.Harbor, task.Artifacts = h, r.artifacts(c.Artifacts)
	return r.err
}

// needs describes a sandbox. folder is where its Dockerfile may be.
func (r *harborReader) needs(e *harborEnvironment, phase harborPhase, folder string) Needs {
	n := Needs{
		Image: e.DockerImage, Workdir: e.Workdir, User: phase.User.text, Env: r.expand(e.Env),
		Memory: int64(e.MemoryMB * (1 << 20)), CPUs: e.CPUs, Network: cmp.Or(e.AllowInternet, new(true)),
	}
	switch mode := cmp.Or(phase.NetworkMode, e.NetworkMode); mode {
	case "public", "no-network":
		n.Network = new(mode == "public")
	case "":
	default:
		r.fail("network_mode cannot be %q: choose public or no-network", mode)
	}
	var err error
	if n.Memory == 0 && e.Memory != "" {
		if n.Memory, err = units.RAMInBytes(e.Memory); err != nil {
			r.fail("memory cannot be %q: write it like 2G", e.Memory)
		}
	}
	if n.Workdir != "" && !path.IsAbs(n.Workdir) {
		r.fail("workdir must be an absolute path")
	}
	if n.Image == "" && exists(r.dir, folder, "Dockerfile") {
		n.Build, n.BuildTimeout = filepath.Join(r.dir, folder), seconds(e.BuildTimeout, 600)
		digest, err := tree.Digest(n.Build)
		n.Image, r.err = "volley-task:"+digest, cmp.Or(r.err, err)
	}
	return n
}

var (
	variableName = text.Pattern(`^[A-Za-z_]\w*$`)
	reference    = text.Pattern(`\$\{(\w+)(:-[^}]*)?\}`)
)

// expand fills in ${NAME} and ${NAME:-default}. A task comes from anyone, so it sees only the variables that it is allowed.
func (r *harborReader) expand(given map[string]scalar) map[string]string {
	expanded := map[string]string{}
	for name, value := range given {
		if !variableName().MatchString(name) {
			r.fail("%q is not the name of a variable: mend task.toml", name)
		}
		expanded[name] = reference().ReplaceAllStringFunc(value.text, func(written string) string {
			parts := reference().FindStringSubmatch(written)
			host, set := os.LookupEnv(parts[1])
			switch allowed := slices.Contains(r.allowEnv, parts[1]); {
			case allowed && set && (host != "" || parts[2] == ""):
				return host
			case parts[2] != "":
				return parts[2][2:]
			case allowed:
				r.fail("the task needs the variable %s, which is not set: export it", parts[1])
			default:
				r.fail("the task asks for this machine's variable %s: if you trust the task with it, set dataset.allow_env: [%[1]s]", parts[1])
			}
			return written
		})
	}
	return expanded
}

func (r *harborReader) artifacts(given []any) (paths []string) {
	for _, artifact := range given {
		if table, ok := artifact.(map[string]any); ok {
			artifact = table["source"]
		}
		source, _ := artifact.(string)
		if paths = append(paths, source); source == "" {
			r.fail("each of artifacts must be a path, or a table with a source: mend task.toml")
		}
	}
	return paths
}

package scoring

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// command scores by running a grader in the sandbox, after the agent's processes have been stopped.
type command struct {
	run, expect, rewardFile *expr.Template
	files                   *expr.Files
	timeout                 time.Duration
}

func newCommand(config Config) (scorer, error) {
	if strings.TrimSpace(config.Run) == "" {
		return nil, errors.New("run is missing: give the command that grades, such as `run: pytest -q`")
	}
	if config.Timeout < 0 {
		return nil, errors.New("timeout must be more than 0")
	}
	c := &command{timeout: cmp.Or(config.Timeout, 10*time.Minute)}
	var errs [4]error
	c.run, errs[0] = expr.ParseShell(config.Run)
	c.expect, errs[1] = expr.Parse(config.Expect)
	c.rewardFile, errs[2] = expr.Parse(config.RewardFile)
	c.files, errs[3] = expr.ParseFiles(config.Files.Named, config.Files.From)
	return c, firstOf(errs)
}

func firstOf(errs [4]error) error {
	for i, key := range []string{"run", "expect", "reward_file", "files"} {
		if errs[i] != nil {
			return fmt.Errorf("%s: %w", key, errs[i])
		}
	}
	return nil
}

// grader is a command scorer filled in for one grading.
type grader struct {
	run, expect, rewardFile string
	files                   map[string]string
	timeout                 time.Duration
}

func (c *command) grader(task *datasets.Task, output string) (grader, error) {
	names, err := scope(task, output)
	if err != nil {
		return grader{}, err
	}
	names = names.With("nonce", rand.Text())
	g := grader{timeout: c.timeout}
	var errs [4]error
	g.run, errs[0] = c.run.Render(names)
	g.expect, errs[1] = c.expect.Render(names)
	g.rewardFile, errs[2] = c.rewardFile.Render(names)
	g.files, errs[3] = c.files.Render(names)
	g.expect = strings.TrimSpace(g.expect)
	return g, firstOf(errs)
}

func (c *command) check(task *datasets.Task) ([]string, error) {
	g, err := c.grader(task, "")
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(g.run) == "" && !c.run.Uses("output"):
		return nil, errors.New("run is empty for this row, which would pass anything: fill it in")
	case g.expect == "" && !c.expect.Constant() && !c.expect.Uses("output"):
		return nil, errors.New("expect is empty for this row: fill it in")
	case strings.Contains(g.expect, "\n"):
		return nil, errors.New("expect has several lines, and only the last line of output is compared: compare them in run")
	case g.rewardFile != "":
		return append(slices.Collect(maps.Keys(g.files)), g.rewardFile), nil
	}
	return slices.Collect(maps.Keys(g.files)), nil
}

// grading is the result of running a grader once.
type grading struct {
	trajectory.Score
	trouble trouble
}

// trouble is a way for a grader to give no verdict. It may be the agent's fault, or not.
type trouble int

const (
	noTrouble trouble = iota
	cannotRun         // exit 126 or 127
	noNumber          // in the reward file
	blocked           // its files could not be placed, or the sandbox is wrecked
)

func (c *command) score(ctx context.Context, episode *Episode) (trajectory.Score, error) {
	sandbox, err := episode.Sandbox(ctx)
	if err != nil {
		return trajectory.Score{}, err
	}
	got, err := c.grade(ctx, sandbox, episode.Task, episode.Record.Output)
	if err == nil && got.trouble != noTrouble {
		got, err = c.grade(ctx, sandbox, episode.Task, episode.Record.Output)
	}
	if err == nil && got.trouble != noTrouble {
		err = c.findFault(ctx, episode, got)
	}
	return got.Score, err
}

func (c *command) grade(ctx context.Context, sandbox *env.Sandbox, task *datasets.Task, output string) (grading, error) {
	g, err := c.grader(task, output)
	if err != nil {
		return grading{}, err
	}
	got, err := g.grade(ctx, sandbox)
	if _, ofFile := err.(*fs.PathError); ofFile || errors.Is(err, env.ErrWrecked) { //nolint:errorlint // wrapped, it is about the host's files
		return grading{verdict(false, "the grader could not run: %v", err), blocked}, nil
	}
	return got, err
}

func (g grader) place(ctx context.Context, sandbox *env.Sandbox) error {
	if err := sandbox.Reset(ctx); err != nil {
		return err
	}
	if g.rewardFile != "" {
		if err := sandbox.ClearFile(ctx, g.rewardFile); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.files)) {
		if err := sandbox.PlaceFile(ctx, name, []byte(g.files[name])); err != nil {
			return err
		}
	}
	return nil
}

func (g grader) grade(ctx context.Context, sandbox *env.Sandbox) (grading, error) {
	if strings.TrimSpace(g.run) == "" { // it comes from the answer, and would exit 0
		return grading{Score: verdict(false, "there is nothing to run")}, nil
	}
	if err := g.place(ctx, sandbox); err != nil {
		return grading{}, err
	}
	ran, err := sandbox.Run(ctx, env.Command{Script: g.run, Timeout: g.timeout})
	if err != nil {
		return grading{}, err
	}
	printed := strings.TrimSpace(ran.Output)
	explain := func(right bool, what string) trajectory.Score {
		if right || printed == "" {
			return verdict(right, "%s", what)
		}
		return verdict(right, "%s: %s", what, text.Ends(printed, 2000))
	}
	exit := fmt.Sprintf("exit %d", ran.ExitCode)
	got := grading{Score: explain(ran.ExitCode == 0, exit)}
	switch lastLine := printed[strings.LastIndexByte(printed, '\n')+1:]; {
	case ran.TimedOut:
		return grading{Score: explain(false, fmt.Sprintf("not done after %v", g.timeout))}, nil
	case ran.ExitCode == 126 || ran.ExitCode == 127:
		got.trouble = cannotRun
	case g.expect != "" && strings.TrimSpace(lastLine) != g.expect:
		return grading{Score: explain(false, exit+", without the expected last line")}, nil
	}
	if g.rewardFile == "" || got.trouble != noTrouble && g.expect != "" {
		return got, nil
	}
	value, problem, err := g.readReward(ctx, sandbox)
	if problem != "" {
		return grading{explain(false, problem+", "+exit), noNumber}, nil
	}
	got.Score = trajectory.Score{Value: value, Reason: explain(value >= 1, fmt.Sprintf("%s holds %v, %s", g.rewardFile, value, exit)).Reason}
	return got, err
}

// readReward returns the number in the reward file, or else what is wrong with it.
func (g grader) readReward(ctx context.Context, sandbox *env.Sandbox) (value float64, problem string, err error) {
	// Whatever the grader left running must not get another word in.
	if err := sandbox.Reset(ctx); err != nil {
		return 0, "", err
	}
	data, err := sandbox.ReadFile(ctx, g.rewardFile, 1024)
	if _, ofFile := err.(*fs.PathError); ofFile { //nolint:errorlint // as above
		return 0, fmt.Sprintf("no number (%v)", err), nil
	} else if err != nil {
		return 0, "", err
	}
	value, err = strconv.ParseFloat(strings.TrimSpace(string(data)), 64)
	if finite := err == nil && math.Abs(value) <= 1e100; !finite { // beyond that, sums overflow
		return 0, fmt.Sprintf("no finite number (%s holds %q)", g.rewardFile, text.Line(string(data), 40)), nil
	}
	return value, "", nil
}

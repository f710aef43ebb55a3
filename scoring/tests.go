package scoring

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
)

//go:embed tests.sh
var restoreTests string

// steering matches the files that change what pytest reports.
var steering = []string{
	":(glob)**/conftest.py", ":(glob)**/pytest.ini", ":(glob)**/.pytest.ini", ":(glob)**/sitecustomize.py", ":(glob)**/usercustomize.py",
	":(literal)pytest.py", ":(literal)pytest", ":(literal)_pytest",
}

// newTests grades a row in SWE-bench's shape with pytest. It reads a report that pytest
// writes at its very end, so neither a printed line nor an early exit counts.
func newTests(config Config) (scorer, error) {
	pytest, err := parse("run", cmp.Or(config.Run, "python3 -m pytest"), expr.ParseShell)
	return inSandbox(func(task *datasets.Task, _ *string) (*grader, error) {
		row, err := scope(task, "")
		if err != nil {
			return nil, err
		}
		s, err := readSuite(row)
		if err != nil || !task.Diff {
			return nil, cmp.Or(err, errors.New("the row has no problem_statement: use this scorer on rows in SWE-bench's shape"))
		}
		command, err := pytest.render(row)
		report := ".volley-" + rand.Text() + ".xml"
		return &grader{
			script: fmt.Sprintf("set -- %s\n%s%s --rootdir=. -q -p no:cacheprovider --continue-on-collection-errors --junitxml=%s %s",
				shquote.Words(s.protected()), restoreTests, strings.TrimSpace(command), report, shquote.Words(s.files())),
			timeout: cmp.Or(config.Timeout, 30*time.Minute), files: map[string]string{".volley-tests.patch": s.testPatch}, results: []string{report},
			read: func(ctx context.Context, bench *Bench, r ran) (grading, error) {
				data, problem, err := bench.result(ctx, report, 256<<20)
				var got outcomes
				if problem == nil && err == nil {
					got, problem = readJUnit(data)
				}
				if problem != nil || err != nil {
					return r.troubled(noNumber, "pytest gave no report, exit %d", r.ExitCode), err
				}
				return s.judge(r, got), nil
			},
		}, err
	}), err
}

// suite is what a row says of its tests.
type suite struct {
	mustFix, mustKeep []string // pytest's ids
	patch, testPatch  string
}

func readSuite(row *expr.Scope) (*suite, error) {
	s := &suite{patch: expr.Text(row.Column("patch")), testPatch: expr.Text(row.Column("test_patch"))}
	if s.testPatch == "null" {
		s.testPatch = ""
	} else if s.testPatch != "" && !strings.HasSuffix(s.testPatch, "\n") {
		s.testPatch += "\n"
	}
	mustFix, fixOK := expr.List(row.Column("FAIL_TO_PASS"))
	mustKeep, keepOK := expr.List(row.Column("PASS_TO_PASS"))
	if !fixOK || len(mustFix) == 0 || !keepOK && expr.Text(row.Column("PASS_TO_PASS")) != "" {
		return nil, errors.New("FAIL_TO_PASS and PASS_TO_PASS must be lists of tests, and the first may not be empty: mend the row")
	}
	// Some published rows list a stray word of pytest's output, such as [100%].
	foreign := func(id string) bool { return !strings.Contains(id, "::") }
	s.mustFix, s.mustKeep = slices.DeleteFunc(slices.Clone(mustFix), foreign), slices.DeleteFunc(mustKeep, foreign)
	if len(s.mustFix) == 0 {
		return nil, fmt.Errorf("%q is no pytest id: leave such rows out with dataset.where, or run with no scorer and "+
			"give `volley export --format swebench` to the official harness", text.Line(mustFix[0], 80))
	}
	return s, nil
}

func (s *suite) files() (files []string) {
	for _, id := range slices.Concat(s.mustFix, s.mustKeep) {
		file, _, _ := strings.Cut(id, "::")
		files = append(files, "./"+file)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// protected returns git's pathspecs for the files that are not the agent's to change. Those that the gold patch changes are.
func (s *suite) protected() []string {
	specs, tests := slices.Clone(steering), touched(s.testPatch)
	for _, file := range s.files() {
		if strings.Contains(file, "test") { // else it is source, with doctests
			specs = append(specs, ":(literal)"+file)
		}
	}
	for _, file := range tests {
		specs = append(specs, ":(literal)"+file)
	}
	for _, file := range touched(s.patch) {
		if !slices.Contains(tests, file) {
			specs = append(specs, ":(exclude,literal)"+file)
		}
	}
	return specs
}

var patchHeading = text.Pattern(`(?m)^(?:diff --git (\S+) (\S+)|(?:---|\+\+\+) ("?[ab]/[^\t\r\n]+)\t?.*)\r?$`)

// touched returns the files that a patch names.
func touched(patch string) (files []string) {
	for _, match := range patchHeading().FindAllStringSubmatch(patch, -1) {
		for _, name := range match[1:] {
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			if _, file, ok := strings.Cut(name, "/"); ok && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// judge follows the official harness: an absent test fails, and only PASS_TO_PASS may be skipped.
func (s *suite) judge(r ran, got outcomes) grading {
	var wrong []string
	count := func(ids []string, least outcome) (n int) {
		for _, id := range ids {
			if got.of(id) >= least {
				n++
			} else {
				wrong = append(wrong, id)
			}
		}
		return n
	}
	counts := fmt.Sprintf("FAIL_TO_PASS %d of %d, PASS_TO_PASS %d of %d", count(s.mustFix, passed), len(s.mustFix), count(s.mustKeep, skipped), len(s.mustKeep))
	if len(wrong) > 0 {
		return r.scored(0, "%s; not passed: %s", counts, text.Line(strings.Join(wrong, ", "), 500))
	}
	return r.scored(1, "%s", counts)
}

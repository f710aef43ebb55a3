package datasets

import (
	"strings"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
)

// testbedPath stands for the conda environment that SWE-bench's images activate only in a login shell.
const testbedPath = "/opt/miniconda3/envs/testbed/bin:/opt/miniconda3/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var instanceID = text.Pattern(`^[\w.-]+__[\w.-]+-\d+$`)

// fillSWEBench gives a row in SWE-bench's shape its image, its repository and its solution.
func fillSWEBench(task *Task, row *expr.Scope) {
	if firstOf(row, "problem_statement") == nil || firstOf(row, "base_commit", "FAIL_TO_PASS") == nil {
		return
	}
	needs := &task.Sandbox
	needs.Workdir, needs.Image, task.Diff = "/testbed", expr.Text(firstOf(row, "image", "image_name")), true
	if id := expr.Text(firstOf(row, "instance_id")); needs.Image == "" && instanceID().MatchString(id) {
		needs.Image, needs.Derived = "swebench/sweb.eval.x86_64."+strings.ReplaceAll(strings.ToLower(id), "__", "_1776_")+":latest", true
	}
	if patch := expr.Text(firstOf(row, "patch")); strings.TrimSpace(patch) != "" {
		task.Solution = "printf '%s\\n' " + shquote.Word(strings.TrimSuffix(patch, "\n")) + " | git apply --whitespace=nowarn -"
	}
}

// Environment returns the variables that the task sets, when it runs on that image.
func (n *Needs) Environment(image string) map[string]string {
	if n.Env == nil && strings.Contains(image, "sweb.eval.") {
		return map[string]string{"PATH": testbedPath}
	}
	return n.Env
}

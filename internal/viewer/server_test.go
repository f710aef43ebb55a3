package viewer

import (
	"bytes"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
	"github.com/volley/volley/trajectory"
)

func TestGuard(t *testing.T) {
	const token = "0123456789abcdef"
	dir := twoRuns(t)
	open, locked := serve(t, "", dir), serve(t, token, dir)
	entered := locked.ask("GET", "episodes?run=after&token="+token)
	cookie, _, _ := strings.Cut(entered.header.Get("Set-Cookie"), ";")
	if to := entered.header.Get("Location"); to != "./episodes?run=after" || strings.Contains(cookie, token) {
		t.Errorf("the link led to %q, with the cookie %q", to, cookie)
	}
	for name, c := range map[string]struct {
		got  reply
		want int
	}{
		"plain":          {open.ask("GET", "runs"), 200},
		"foreign host":   {open.ask("GET", "runs", "Host", "other.invalid"), 403},
		"foreign origin": {open.ask("GET", "runs", "Origin", "http://other.invalid"), 403},
		"a write":        {open.ask("POST", "runs"), 405},
		"a path as run":  {open.ask("GET", address("overview", "run", filepath.Join(dir, "after"))), 404},
		"a run's file":   {open.ask("GET", "after/job.yaml"), 404},
		"no token":       {locked.ask("GET", "runs"), 401},
		"wrong token":    {locked.ask("GET", "runs?token=wrong"), 401},
		"wrong cookie":   {locked.ask("GET", "runs", "Cookie", cookie+"0"), 401},
		"cookie":         {locked.ask("GET", "runs", "Cookie", cookie), 200},
		"bearer":         {locked.ask("GET", "runs", "Authorization", "Bearer "+token), 200},
	} {
		if policy := c.got.header.Get("Content-Security-Policy"); c.got.status != c.want || policy != servedPolicy {
			t.Errorf("%s: status %d, want %d, under %q", name, c.got.status, c.want, policy)
		}
	}
}

func TestArtifactsAreNeverPagesNorOutsideTheRun(t *testing.T) {
	dir := t.TempDir()
	run, r := newFolder(t, filepath.Join(dir, "run"), 1), played("a", "", 1)
	testenv.WriteFiles(t, dir, map[string]string{"secret": "not for the viewer", "run/artifacts/page.html": "<script>alert(1)</script>", "run/artifacts/data": "\x00\x01"})
	testenv.Must(t, os.Symlink(filepath.Join(dir, "secret"), filepath.Join(run.dir, "artifacts", "link")))
	for _, file := range []string{"artifacts/page.html", "artifacts/data", "artifacts/link", "artifacts/../../secret", "../secret", filepath.Join(dir, "secret"), "job.yaml", "artifacts", "artifacts/secret"} {
		r.Artifacts = append(r.Artifacts, trajectory.Artifact{Path: file, File: file})
	}
	s := serve(t, "", run.add(r).dir)
	get := func(n int) reply {
		return s.ask("GET", address("artifact", "run", "run", "id", r.ID, "n", fmt.Sprint(n)))
	}
	if got := get(0); got.body != "<script>alert(1)</script>" || got.header.Get("Content-Type") != "text/plain; charset=utf-8" {
		t.Errorf("a page came as %v", got)
	}
	if got := get(1); !strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("binary data came as %v", got)
	}
	refused := func(n int) {
		if got := get(n); got.status != http.StatusNotFound {
			t.Errorf("artifact %d came as %v", n, got)
		}
	}
	for n := 2; n <= len(r.Artifacts); n++ {
		refused(n)
	}
	testenv.Must(t, os.Rename(filepath.Join(run.dir, "artifacts"), filepath.Join(run.dir, "moved")))
	testenv.Must(t, os.Symlink(dir, filepath.Join(run.dir, "artifacts")))
	refused(len(r.Artifacts) - 1)
}

// mixedRun has two variants, with passes, failures, errors, long reasons and a subagent.
func mixedRun(t *testing.T) (*folder, []*trajectory.Record) {
	var records []*trajectory.Record
	for i := range 40 {
		task, variant := fmt.Sprint("task-", i/2), []string{"a", "b"}[i%2]
		r := played(task, variant, float64(i%3)/2, make([]string, i%7)...)
		switch i % 10 {
		case 1:
			r = faulted(task, variant, "provider", strings.Repeat("x", 900)+" Needle "+strings.Repeat("y", 900))
		case 2:
			r.Scores["tests"] = trajectory.Score{Reason: strings.Repeat("é", 900) + " needle " + strings.Repeat("y", 900)}
		case 3:
			r.Children = []*trajectory.Record{played("child", "", 0, "a", "b")}
		case 4:
			called(r, "patch", "{}", `{"error":"no NEEDLE"}`)
			r.Status, r.StopReason = trajectory.StatusTruncated, trajectory.StopMaxTurns
		}
		records = append(records, r)
	}
	return newFolder(t, filepath.Join(t.TempDir(), "mixed"), 20, "a", "b").add(records...), records
}

func TestFiltersAgreeWithWhere(t *testing.T) {
	run, records := mixedRun(t)
	s := serve(t, "", run.dir).snapshot("mixed")
	for l, want := range map[listing]int{
		{Where: `reward != nil && reward < 1`}: 24, {Where: `turns > 5`}: 16, {Where: `task.level == 2`}: 6, {Where: `"patch" in tools_used`}: 4,
		{Where: `group == "" && variant == "a"`}: 20, {Where: `reward >= 1`}: 12, {Search: "TASK-1"}: 22,
		{Search: "needle", In: "reasons"}: 8, {Search: "needle", In: "transcripts"}: 4, {Where: `sample == 0 or true`, Search: "task-19"}: 2,
	} {
		found, err := l.selection(t.Context(), s, time.Minute)
		testenv.Must(t, err)
		condition, err := expr.Compile(l.condition())
		testenv.Must(t, err)
		var got, selected []string
		for _, r := range found.rows {
			got = append(got, r.ID)
		}
		for _, r := range records {
			scope, err := expr.OfRecord(r)
			testenv.Must(t, err)
			if holds, _ := condition.Bool(scope); holds {
				selected = append(selected, r.ID)
			}
		}
		if diff := cmp.Diff(selected, got); diff != "" || len(got) != want {
			t.Errorf("%s selects %d, want %d (%v)\n%s", l.condition(), len(got), want, found.Problem, diff)
		}
	}
}

func TestASlowFilterGoesOnWhereItStopped(t *testing.T) {
	run := newFolder(t, filepath.Join(t.TempDir(), "run"), 0)
	var records []*trajectory.Record
	for i := range runtime.GOMAXPROCS(0) * 3 {
		records = append(records, played(fmt.Sprint(i), "", 1))
	}
	s, l := serve(t, "", run.add(records...).dir).snapshot("run"), listing{Where: "task.level == 0"}
	for spell := 1; spell <= 3; spell++ { // with no time, each worker judges one episode
		if found, _ := l.selection(t.Context(), s, 0); len(found.rows) != spell*len(records)/3 || found.Pending != len(records)-len(found.rows) {
			t.Fatalf("spell %d found %d, with %d to go", spell, len(found.rows), found.Pending)
		}
	}
}

func TestChartsLeadToWhatTheyCount(t *testing.T) {
	run, _ := mixedRun(t)
	s := serve(t, "", run.dir).snapshot("mixed")
	o := newOverview(s, links{run: "mixed"})
	check := func(link string, want int) {
		t.Helper()
		to, err := url.Parse(link)
		testenv.Must(t, err)
		found, err := listing{Where: to.Query().Get("where")}.selection(t.Context(), s, time.Minute)
		if err != nil || found.Broken > 0 || len(found.rows) != want {
			t.Errorf("%s leads to %d, want %d (%v, %v)", to.Query().Get("where"), len(found.rows), want, err, found.Problem)
		}
	}
	for _, figure := range o.Results {
		check(figure.Link, figure.N)
	}
	for _, line := range o.Lines {
		check(line.Failed.Link, line.Failed.N)
		check(line.InError.Link, line.InError.N)
	}
	for _, b := range slices.Concat(o.Stops.Bars, o.Faults.Bars, o.Reasons.Bars) {
		check(b.Link, b.N)
	}
	check(o.Calls.Bars[1].Failed.Link, 4)
	for _, h := range o.Spreads {
		for _, b := range h.Bins {
			var n int
			_, err := fmt.Sscanf(b.Title[strings.Index(b.Title, ": ")+2:], "%d", &n)
			testenv.Must(t, err)
			check(b.Link, n)
		}
	}
	if len(o.Spreads) != 3 || len(o.Reasons.Bars) != 3 || len(o.Scatter.Points) != 2 {
		t.Errorf("%d spreads, %d reasons and %d points", len(o.Spreads), len(o.Reasons.Bars), len(o.Scatter.Points))
	}
	reported, err := runner.Summarise(run.dir, runner.SummaryOptions{})
	testenv.Must(t, err)
	for i, v := range reported.Variants {
		if diff := cmp.Diff(v.Scores, s.Variants[i].Scores); diff != "" || v.Extent != s.Variants[i].Extent {
			t.Errorf("the viewer's figures are not the report's:\n%s", diff)
		}
	}
}

func TestFollowingARun(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	run := newFolder(t, dir, 3).add(played("old", "", 1))
	s := serve(t, "", dir)
	stamp := html.UnescapeString(regexp.MustCompile(`data-stamp="([^"]+)"`).FindStringSubmatch(s.page("episodes?run=run"))[1])
	if got := s.ask("GET", "episodes?run=run", stampHeader, stamp); got.status != http.StatusNoContent {
		t.Errorf("a page that has not changed came with status %d", got.status)
	}

	testenv.Must(t, run.writer.Close())
	testenv.Must(t, os.RemoveAll(dir))
	newFolder(t, dir, 3).add(played("new", "", 0), played("newer", "", 0))
	if rows := s.snapshot("run").rows; len(rows) != 2 || rows[0].TaskID != "new" {
		t.Fatalf("after a fresh start it has %d rows, from %s", len(rows), rows[0].TaskID)
	}

	shards, _ := filepath.Glob(filepath.Join(dir, "trajectories", "*"))
	sound, err := os.ReadFile(shards[0])
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(shards[0], slices.Concat(sound, sound[:20]), 0o600))
	if now := s.snapshot("run"); now.Problem != nil || len(now.rows) != 2 {
		t.Errorf("a torn end gave %v, with %d rows", now.Problem, len(now.rows))
	}
	testenv.Must(t, os.WriteFile(shards[0], append(sound, "this is no frame"...), 0o600))
	s.snapshot("run")
	wantIn(t, s.page("episodes?run=run"), "is damaged at byte", "newer")

	testenv.Must(t, os.Remove(filepath.Join(dir, "plan.json")))
	s.snapshot("run")
	wantIn(t, s.ask("GET", "overview?run=run").body, "This run cannot be read", "plan.json")
}

func TestTranscriptShowsAllThatARecordHolds(t *testing.T) {
	r := played("a", "", 0.5)
	called(r, "patch", `{"path":"a.py","old_string":"keep\nx = 1","new_string":"keep\nx = 2"}`, `{"error":"no match"}`)
	called(r, "write_file", `{"path":"b.py","content":"one\ntwo\n"}`, `{"bytes_written":8}`)
	called(r, "edit", `{"search":"f()","replace":"f():"}`, "ok")
	called(r, "terminal", `{"command":"pytest"}`, `{"output":"\u001b[1;31mFAILED\u001b[0m`+strings.Repeat(`\nline`, 40)+`","exit_code":1}`)
	cut := len(r.Messages) - 1
	script := called(r, "execute_code", `{"code":"search()"}`, "ok")
	child := played("child", "", 0, "grep -r port")
	child.ParentCall = called(r, "delegate_task", `{"goal":"find it"}`, "found")
	r.AddStep(trajectory.Step{Role: trajectory.StepSummary}, trajectory.Message{Role: trajectory.RoleUser, Origin: trajectory.OriginSummary, Content: "So far so good."})
	said(r, trajectory.Message{Content: "Finished."})
	last := &r.Steps[len(r.Steps)-1]
	last.Cuts, last.Tokens = map[int]int{cut: 100}, &trajectory.Tokens{PromptIDs: []int32{1}, SampledIDs: []int32{2, 3}, Logprobs: []float64{0, 0}}
	last.Context[0][0] = 4
	r.Steps = append(r.Steps, trajectory.Step{Role: trajectory.StepJudge, Message: -1, Scorer: "style", Reply: "GRADE: P"})
	r.Children, r.InnerCalls = []*trajectory.Record{child}, []trajectory.InnerCall{{Within: script, Name: "search_files", Arguments: "{}", Result: "inner result"}}
	r.Patch, r.Drift = new("diff --git a/x b/x\n+patched\n"), &trajectory.Drift{Message: cut, Was: "it was so", Now: "it is so"}
	r.Artifacts = []trajectory.Artifact{{Path: "big.bin", Size: 2e9, Skipped: "too large"}}
	s := serve(t, "", newFolder(t, filepath.Join(t.TempDir(), "run"), 1).add(r).dir)
	page := s.page(address("episode", "run", "run", "id", r.ID))
	wantIn(t, page, "exit 0.5", `"same"> keep`, `"removed">-x = 1`, `"added">+x = 2`, "\"added\">+one\n+two", `"added">+f():`, `"ink1 bold">FAILED<`, "Show all 41 lines",
		"exit 1", "turn 3 (patch)", "turn 6 (terminal)", "inner result", "Subagent, 3 turns", "grep -r port", "this summary replaces", "did not see 4 earlier messages",
		"only the ends of 1 earlier result", "later cut to 100 bytes",
		"1.2k in", "1.5 s", "Judge style", "GRADE: P", `"added">+patched`, "it was so", "differs on replay", "not kept: too large", "loss on 2 tokens")
}

func TestALongRecordIsCutUntilItIsAskedForWhole(t *testing.T) {
	r := played("a", "", 1)
	called(r, "terminal", "{}", strings.Repeat("a\n", pageText/2)+"needle"+strings.Repeat("z\n", pageText/2))
	s, link := serve(t, "", newFolder(t, filepath.Join(t.TempDir(), "run"), 1).add(r).dir), address("episode", "run", "run", "id", r.ID)
	if page := s.page(link); strings.Contains(page, "needle") || !strings.Contains(page, "Load the whole record") {
		t.Error("the page does not leave out the middle, and say so")
	}
	wantIn(t, s.page(link+"&whole=1"), "needle")
}

func TestRawViewHasFieldsThatAreNotKnown(t *testing.T) {
	run := newFolder(t, filepath.Join(t.TempDir(), "run"), 1)
	line := `{"version":1,"id":"x","task_id":"a","messages":[],"novelty":{"kept":true}}` + "\n"
	encoder, err := zstd.NewWriter(nil)
	testenv.Must(t, err)
	testenv.WriteFiles(t, run.dir, map[string]string{"trajectories/00009.jsonl.zst": string(encoder.EncodeAll([]byte(line), nil))})
	s := serve(t, "", run.dir)
	wantIn(t, s.page("episode?run=run&id=x&view=raw"), `"novelty"`)
	if got := s.page("record?run=run&id=x"); got != line {
		t.Errorf("the download is %q", got)
	}
}

func TestColours(t *testing.T) {
	for input, want := range map[string][]span{
		"a\x1b[32mb\x1b[mc":                  {{"", "a"}, {"ink2", "b"}, {"", "c"}},
		"\x1b[01;91m\x1b[Ka\x1b[39;44mb":     {{"ink1 bold", "a"}, {"paper4 bold", "b"}},
		"\x1b[38;5;196ma\x1b[38;2;0;0;99mb":  {{"ink1", "a"}, {"ink4", "b"}},
		"\x1b[8ma\x1b[2Jb\rc\x1b[38;5m\x1b[": {{"", "a\x1b[2Jb\nc"}, {"", "\x1b["}},
	} {
		if diff := cmp.Diff(want, colourSpans(input)); diff != "" {
			t.Errorf("%q:\n%s", input, diff)
		}
	}
}

func FuzzCall(f *testing.F) {
	f.Add(`{"old_string":"a\nb","new_string":"a"}`, "\x1b[38;5;1mred\x1b[0m")
	f.Add(`{"content":"--- a\n+++ b"}`, `{"output":"diff --git \n","exit_code":3}`)
	f.Fuzz(func(t *testing.T, arguments, result string) {
		page, err := render("call", typesetter{limit: minText}.newCall("write_file", arguments, &result))
		if err != nil || bytes.ContainsAny(page, "\x1b\u202e") || bytes.Contains(page, []byte("<script")) {
			t.Errorf("%v in %q", err, page)
		}
	})
}

func TestAFileKeepsToItsSize(t *testing.T) {
	const episodes = fileText/fileEpisodeText + 20
	run := newFolder(t, filepath.Join(t.TempDir(), "run"), episodes+1).add(played("passes", "", 1, "not wanted"))
	for i := range episodes {
		run.add(played(fmt.Sprint("task-", i), "", 0, strings.Repeat("long ", fileEpisodeText/5)))
	}
	summary, err := runner.Summarise(run.dir, runner.SummaryOptions{Episodes: true})
	testenv.Must(t, err)
	var file strings.Builder
	testenv.Must(t, WriteReport(&file, run.dir, summary))
	if wantIn(t, file.String(), "at most 10 MB", "Without their transcripts", fmt.Sprint("task-", episodes-1)); strings.Contains(file.String(), "not wanted") {
		t.Error("it has the transcript of a pass")
	}
	if file.Len() < fileText*0.9 || file.Len() > fileText*1.03 {
		t.Errorf("the file has %d bytes", file.Len())
	}
}

func TestChartsAndListsKeepToTheirLimits(t *testing.T) {
	var variants []string
	for i := range gridVariants + 1 {
		variants = append(variants, fmt.Sprint("v", i))
	}
	run := newFolder(t, filepath.Join(t.TempDir(), "run"), maxTaskLines+1, variants...)
	for i := range maxTaskLines + 1 {
		run.add(played(fmt.Sprint(i), "v0", 1), played(fmt.Sprint(i), "v1", 0))
	}
	s := serve(t, "", run.dir).snapshot("run")
	if g := newGrid(s, links{}); len(g.Tasks) != gridTasks || len(g.Columns) != gridVariants || g.Total != maxTaskLines+1 {
		t.Errorf("the grid has %d of %d tasks, and %d variants", len(g.Tasks), g.Total, len(g.Columns))
	}
	var p comparePage
	if p.compare([2]side{{s, "v0"}, {s, "v1"}}); len(p.Lists[0].Lines) != maxTaskLines || p.Lists[0].Total != maxTaskLines+1 {
		t.Errorf("it lists %d of %d tasks", len(p.Lists[0].Lines), p.Lists[0].Total)
	}
}

func TestRunsAreFoundOnceAndThreeLevelsDown(t *testing.T) {
	dir := t.TempDir()
	near := newFolder(t, filepath.Join(dir, "a", "b", "near"), 1)
	newFolder(t, filepath.Join(dir, "a", "b", "c", "far"), 1)
	if runs := serve(t, "", dir, near.dir).library.runs(); len(runs) != 1 || runs[0].name != "near" {
		t.Errorf("it found %d runs", len(runs))
	}
}

func TestAComparisonWithABaselineHasTheNewTranscripts(t *testing.T) {
	dir := twoRuns(t)
	summary, err := runner.Summarise(filepath.Join(dir, "before"), runner.SummaryOptions{Episodes: true})
	testenv.Must(t, err)
	baseline, err := summary.Baseline()
	testenv.Must(t, err)
	testenv.WriteFiles(t, dir, map[string]string{"baseline.json": string(baseline)})
	compared, _ := runner.Compare(filepath.Join(dir, "baseline.json"), filepath.Join(dir, "after"), runner.CompareOptions{})
	var file strings.Builder
	testenv.Must(t, WriteComparison(&file, compared))
	wantIn(t, file.String(), "Worse on 9 tasks", "A baseline holds no transcripts", "rm -r tests")
}

func TestShowKeepsHostileTextAsText(t *testing.T) {
	folder, err := trajectory.Open(hostileRun(t).dir)
	testenv.Must(t, err)
	for _, id := range []string{"", hostile, "broken"} {
		for _, options := range []ui.ShowOptions{{}, {JSON: true}} {
			var out strings.Builder
			testenv.Must(t, ui.Show(&out, folder, id, options))
			if wantIn(t, out.String(), "<script>"); strings.ContainsAny(out.String(), "\x1b\a\u009b\u202e") {
				t.Errorf("show %+v lets an escape sequence through: %.300q", options, out.String())
			}
		}
	}
}

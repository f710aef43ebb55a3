package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/internal/ui"
)

var promise = flag.Bool("promise", false, "add new names to testdata/promised.txt")

// names returns all that a script or a job file can name, a line each.
func names(t *testing.T) (all []string) {
	var walk func(cmd *cobra.Command)
	walk = func(cmd *cobra.Command) {
		all = append(all, cmd.CommandPath())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if all = append(all, fmt.Sprint(cmd.CommandPath(), " --", f.Name)); f.Shorthand != "" {
				all = append(all, fmt.Sprint(cmd.CommandPath(), " -", f.Shorthand))
			}
		})
		if complete, has := cmd.GetFlagCompletionFunc("format"); has {
			formats, _ := complete(cmd, nil, "")
			for _, format := range formats {
				all = append(all, cmd.CommandPath()+" --format "+format)
			}
		}
		for _, inner := range cmd.Commands() {
			walk(inner)
		}
	}
	walk(newRoot(ui.NewConsole(os.Stderr)))
	for key, choices := range jobKeys() {
		all = append(all, "key "+key)
		for _, choice := range choices {
			all = append(all, "key "+key+"="+choice)
		}
	}
	api, err := openapi3.NewLoader().LoadFromFile("../../runner/serve/openapi.yaml")
	testenv.Must(t, err)
	for path, item := range api.Paths.Map() {
		for method := range item.Operations() {
			all = append(all, "route "+method+" "+path)
		}
	}
	for name, schema := range api.Components.Schemas {
		for field := range schema.Value.Properties {
			all = append(all, "field "+name+"."+field)
		}
	}
	return slices.Sorted(slices.Values(all))
}

// TestPromisedNames lets the commands, flags, job keys, routes and their fields only grow.
func TestPromisedNames(t *testing.T) {
	const file = "testdata/promised.txt"
	written, err := os.ReadFile(file)
	testenv.Must(t, err)
	now, promised := names(t), strings.FieldsFunc(string(written), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, name := range promised {
		if !slices.Contains(now, name) {
			t.Errorf("a release had %q, so it must keep working", name)
		}
	}
	if *promise && !t.Failed() {
		testenv.Must(t, os.WriteFile(file, []byte(strings.Join(now, "\n")+"\n"), 0o600))
		return
	}
	for _, name := range now {
		if !slices.Contains(promised, name) {
			t.Errorf("%q is new, and would be promised for good: if so, run `make promises`", name)
		}
	}
}

// TestFormat1 opens a folder that the first release wrote, and that must never be written again.
// Of its four tasks, one passed, one failed, one met a fault after its first reply, and one had not begun.
func TestFormat1(t *testing.T) {
	u := newUser(t)
	testenv.Must(t, os.CopyFS(u.dir, os.DirFS("testdata/format1")))
	if s := u.summary("run"); s.Planned != 4 || s.Finished != 2 || s.Errors != 1 || *s.Variants[0].Mean != 0.5 {
		t.Errorf("before the resume: %s", s.JSON())
	}
	wantIn(t, u.ok("show", "run", "passed").stdout.String(), "Write it down first.", "echo passed >word", "Written.")
	u.ok("export", "run", "--format", "openai", "--out", "rows.jsonl")
	if got, want := conversations(t, u.read("rows.jsonl")), conversations(t, u.read("exported.jsonl")); len(want) != 2 || !slices.Equal(got, want) {
		t.Errorf("it exports as\n%s\nand did as\n%s", got, want)
	}
	u.ok("compare", "baseline.json", "baseline.json")

	var asked sync.Map
	server := fakeModel(t, func(_ context.Context, r fakeapi.Request) fakeapi.Reply {
		asked.Store(fmt.Sprint(r.Prompt(), " ", r.Turn()), true)
		return []fakeapi.Reply{fakeapi.Run("echo " + r.Prompt() + " >word"), fakeapi.Say("Written.")}[r.Turn()]
	})
	paid := u.summary("run").Usage
	u.ok("run", "job.yaml", "--out", "run", "--base-url", server.URL)
	for _, call := range []string{"faulted 1", "waiting 0", "waiting 1"} {
		if _, made := asked.Load(call); !made || server.Requests() != 3 {
			t.Errorf("%d calls were made, and %q must be one of only 3", server.Requests(), call)
		}
	}
	input, _ := server.Billed()
	if s := u.summary("run"); s.Finished != 4 || *s.Variants[0].Mean != 0.75 || s.Usage.InputTokens != paid.InputTokens+input {
		t.Errorf("after the resume: %s", s.JSON())
	}
	u.ok("export", "run", "--format", "openai", "--out", "rows.jsonl")
	if rows := conversations(t, u.read("rows.jsonl")); len(rows) != 4 {
		t.Errorf("%d rows after the resume", len(rows))
	}
	u.ok("compare", "baseline.json", "run")
	u.ok("replay", "run", "--out", "replayed")
}

// conversations returns the messages of each row, since later releases may add other fields.
func conversations(t *testing.T, rows string) (all []string) {
	t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(rows)); ; {
		var row struct{ Messages json.RawMessage }
		if err := decoder.Decode(&row); err != io.EOF {
			testenv.Must(t, err)
			all = append(all, string(row.Messages))
		} else {
			return all
		}
	}
}

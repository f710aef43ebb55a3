package ui

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// ShowOptions choose how episodes are printed.
type ShowOptions struct {
	JSON   bool
	Tokens bool    // mark what carries loss
	Decode Decoder // with Tokens, if there is a tokenizer
}

// Show lists a run's episodes, or prints the transcripts of those that id names.
func Show(w io.Writer, run *trajectory.Run, id string, options ShowOptions) error {
	p, found, tasks := printer{w}, 0, []string(nil)
	err := latest(run, func(r *trajectory.Record) error {
		if len(tasks) < 10_000 {
			tasks = append(tasks, r.TaskID)
		}
		// A short task id, such as 12, must not be taken for the start of an episode's.
		if id != "" && r.TaskID != id && (len(id) < 6 || !strings.HasPrefix(r.ID, id)) {
			return nil
		}
		switch found++; {
		case options.JSON:
			line, err := jsontext.Line(r)
			_, _ = io.WriteString(w, printableJSON(line))
			return err
		case options.Tokens:
			return showTokens(p, r, options.Decode)
		case id != "":
			p.title(r)
			p.messages(r, func(int) string { return "" })
			p.ending(r)
			return nil
		case found == 1:
			fmt.Fprintf(w, listRow, "EPISODE", "REWARD", "STOPPED", "TURNS", "SAMPLE", "TASK"+inBrackets(r.Variant, "VARIANT"))
		}
		fmt.Fprintf(w, listRow, text.Line(text.Head(r.ID, 8), 8), reward(r), text.Line(string(r.StopReason), 14), turns(r), r.Sample, text.Line(r.TaskID, 200)+inBrackets(r.Variant, text.Line(r.Variant, 100)))
		return nil
	})
	if err == nil && found == 0 && id != "" {
		return fmt.Errorf("%s has no task or episode %q: %s", run.Dir(), id, text.Suggest(id, slices.Compact(tasks)))
	}
	return err
}

// printableJSON escapes the characters that JSON allows as they are, and that a terminal would obey.
func printableJSON(line []byte) string {
	var out strings.Builder
	for _, r := range string(line) {
		if r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

const listRow = "%-9s %-7s %-15s %-6v %-7v %s\n"

func latest(run *trajectory.Run, visit func(*trajectory.Record) error) error {
	for record, err := range run.Latest() {
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// inBrackets returns words to follow a task's id, if the episode has a variant.
func inBrackets(variant, words string) string {
	if variant == "" {
		return ""
	}
	return " [" + words + "]"
}

func turns(r *trajectory.Record) (n int) {
	for _, step := range r.Steps {
		if step.Role == trajectory.StepAgent {
			n++
		}
	}
	return n
}

func reward(r *trajectory.Record) string {
	if r.Reward == nil {
		return "-"
	}
	return fmt.Sprintf("%.4g", *r.Reward)
}

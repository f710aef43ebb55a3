package ui

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner"
)

// Finding prints the result of one of the doctor's checks.
func Finding(w io.Writer, f runner.Finding) {
	mark, words := "ok", f.Detail
	if f.Problem != nil {
		mark, words = "NO", f.Problem.Error()
		if errors.Is(f.Problem, runner.ErrUnfinished) {
			words = strings.TrimPrefix(words, runner.ErrUnfinished.Error()+": ")
		}
	}
	fmt.Fprintf(w, "%s  %-11s %s\n", mark, f.Subject, strings.ReplaceAll(text.Printable(words), "\n", "\n"+strings.Repeat(" ", 16)))
}

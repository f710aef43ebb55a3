package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/volley/volley/internal/shquote"
)

var errNUL = errors.New("the value holds a NUL, which no command can carry: pass it in `files`")

const marker = "VOLLEYVALUE"

// ParseShell checks a template for a shell script. Each value is quoted to suit
// its place, so that it stays text. A template of one expression alone is not quoted.
func ParseShell(source string) (*Template, error) {
	t, err := Parse(source)
	if err != nil || t.Constant() || t.whole() {
		return t, err
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(strings.Join(t.texts, marker)), "")
	if err != nil {
		return nil, fmt.Errorf("this is not a valid shell script: line %w", err)
	}
	offset := 0
	for i, e := range t.exprs {
		offset += len(t.texts[i])
		quote, place := quoting(script, uint(offset))
		if strings.HasSuffix(t.texts[i], `\`) || strings.HasSuffix(t.texts[i], "$") {
			quote, place = nil, `right after \ or $`
		}
		if quote == nil {
			return nil, e.fail(fmt.Errorf("a value cannot be quoted %s: set a shell variable to it first, or pass it in `files`", place))
		}
		t.quotes, offset = append(t.quotes, quote), offset+len(marker)
	}
	return t, nil
}

// quoting returns how to put a value at offset, or else nil and the kind of place that it is.
func quoting(script *syntax.File, offset uint) (quote func(string) string, place string) {
	holds := func(n syntax.Node) bool { return n.Pos().Offset() <= offset && offset < n.End().Offset() }
	var around []syntax.Node // from the outside in
	syntax.Walk(script, func(n syntax.Node) bool {
		if redirect, ok := n.(*syntax.Redirect); ok && redirect.Hdoc != nil && holds(redirect.Hdoc) {
			place = "in a here-document"
		}
		if n != nil && holds(n) {
			around = append(around, n)
		}
		return true
	})
	within := func(mark string) func(string) string {
		return func(value string) string { return mark + shquote.Word(value) + mark }
	}
	mark, inWord := "", false
	for _, node := range around {
		switch n := node.(type) {
		case *syntax.Lit:
			inWord = true
		case *syntax.SglQuoted:
			if mark, inWord = "'", true; n.Dollar {
				place = "in $'...'"
			}
		case *syntax.DblQuoted:
			mark = `"`
		case *syntax.CmdSubst:
			if mark = ""; n.Backquotes {
				place = "in backquotes"
			}
		case *syntax.ParamExp, *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
			place = "in ${...} or in arithmetic"
		}
	}
	if place != "" {
		return nil, place
	}
	if !inWord {
		return nil, "in a comment"
	}
	return within(mark), ""
}

// Programs returns the names of the commands that a script runs, as far as they are
// written out. Its own functions are left out. A script that does not parse has none.
func Programs(source string) []string {
	script, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		return nil
	}
	var programs, functions []string
	syntax.Walk(script, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.FuncDecl:
			if n.Name != nil {
				functions = append(functions, n.Name.Value)
			}
		case *syntax.CallExpr:
			programs = append(programs, commandNames(n.Args)...)
		}
		return true
	})
	return slices.DeleteFunc(programs, func(name string) bool { return slices.Contains(functions, name) })
}

// commandNames sees through launchers: `timeout 5 pytest` runs both.
func commandNames(args []*syntax.Word) (names []string) {
	for _, arg := range args {
		word := arg.Lit()
		if len(names) > 0 && word != "" && (strings.Contains(word, "=") || strings.ContainsRune("-0123456789", rune(word[0]))) {
			continue
		}
		if word == "" {
			break
		}
		names = append(names, word)
		if !slices.Contains([]string{"env", "/usr/bin/env", "exec", "nice", "nohup", "timeout"}, word) {
			break
		}
	}
	return names
}

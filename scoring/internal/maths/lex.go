package maths

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/volley/volley/internal/text"
)

type tokenKind int

const (
	symbol  tokenKind = iota // a mark, or a command without its backslash
	numeral                  // without separators; 0.1(6) repeats its 6
	letters                  // a run short enough to be a product of variables
	word                     // in lower case
)

type token struct {
	kind tokenKind
	text string
}

func (t token) is(symbols ...string) bool {
	return t.kind == symbol && slices.Contains(symbols, t.text)
}

func (t token) alphabetic() bool { return t.kind == letters || t.kind == word }
func (t token) opens() bool      { return t.is("(", "[", "{", `\{`, "langle", "begin") }
func (t token) closes() bool     { return t.is(")", "]", "}", `\}`, "rangle", "end") }

var (
	respell = strings.NewReplacer(
		"−", "-", "–", "-", "×", "*", "·", "*", "⋅", "*", "÷", "/", "**", "^", "²", "^2 ", "³", "^3 ", "<=", "≤", ">=", "≥",
		"π", `\pi `, "θ", `\theta `, "√", `\sqrt `, "⟨", `\langle `, "⟩", `\rangle `, "+/-", "±",
		`\mathrm{e}`, " e ", `\mathrm{i}`, " i ", `\mathbb{R}`, "(-∞,∞)", "ℝ", "(-∞,∞)",
		`\emptyset`, `\{\}`, `\varnothing`, `\{\}`, "∅", `\{\}`,
	)
	synonyms = map[string]string{
		"dfrac": "frac", "tfrac": "frac", "cfrac": "frac", "dbinom": "binom", "tbinom": "binom",
		"cdot": "*", "times": "*", "div": "/", "pm": "±", "infty": "∞", "cup": "∪", "in": "∈",
		"le": "≤", "leq": "≤", "leqslant": "≤", "ge": "≥", "geq": "≥", "geqslant": "≥", "lt": "<", "gt": ">",
		"lbrace": `\{`, "rbrace": `\}`, "{": `\{`, "}": `\}`, `\`: `\\`, "lvert": "|", "rvert": "|", "degree": "°", "|": "‖",
	}
	layout      = text.Pattern(`^(?:[\s\p{Zs}~]+|\\[ ,;:!()\[\]]|\\(?:left|right|[bB]igg?[lr]?|q?quad|displaystyle)\b)`)
	wrapper     = text.Pattern(`^\\(text(?:bf|it|rm|normal)?|mbox|mathrm|mathbf|operatorname|boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}`)
	environment = text.Pattern(`^\\(begin|end)\{[pb]matrix\}`)
	degree      = text.Pattern(`^\^\s*(?:\\circ|\{\s*\\circ\s*\})`)
	command     = text.Pattern(`^\\([a-zA-Z]+|.)`)
	letterRun   = text.Pattern(`^\pL+`)
	repeating   = text.Pattern(`^(\d*\.\d*)\\(?:overline|bar)\s*(?:\{(\d+)\}|(\d))`)
	grouped     = text.Pattern(`^[1-9]\d{0,2}(?:(?:,\\! *|\{,\}|\\,)\d{3})+(?:\.\d+)?`)
	commas      = text.Pattern(`^[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?`)
	moreDigits  = text.Pattern(`^,?\d`)
	ungroup     = strings.NewReplacer(",", "", `\`, "", "!", "", "{", "", "}", "", " ", "")
	// 2e-1 is left to Euler's number.
	decimal = text.Pattern(`^(?:(?:\d\.\d+|1)[eE][-+]?\d{1,3}\b|\d*\.\d+|\d+)`)
)

type lexer struct {
	tokens   []token
	brackets int  // how many are open: in (12,102) the comma separates
	comma    bool // the last byte was one: 1,2,300 has three items
	currency bool // a lone $ delimits nothing
}

// lex cuts s into tokens, leaving out layout and a final full stop.
func lex(s string) []token {
	if bold := strings.TrimSuffix(s, "."); strings.HasPrefix(bold, "**") {
		s = strings.Trim(bold, "*")
	}
	l := lexer{currency: strings.Count(s, "$")-strings.Count(s, `\$`) == 1}
	l.scan(respell.Replace(s), false)
	if l.after(".") {
		return l.tokens[:len(l.tokens)-1]
	}
	return l.tokens
}

func (l *lexer) after(s string) bool { return len(l.tokens) > 0 && l.tokens[len(l.tokens)-1].is(s) }

func (l *lexer) scan(s string, prose bool) {
	for s != "" {
		size := l.next(s, prose)
		l.comma, s = s[size-1] == ',', s[size:]
	}
}

// next takes in the start of s, and returns how many bytes that was.
func (l *lexer) next(s string, prose bool) int {
	if m := layout().FindString(s); m != "" {
		return len(m)
	}
	if text, size := l.numeral(s); size > 0 {
		l.tokens = append(l.tokens, token{numeral, text})
		return size
	}
	if m := letterRun().FindString(s); m != "" {
		l.letters(m, prose)
		return len(m)
	}
	if m := wrapper().FindStringSubmatch(s); m != nil {
		l.scan(m[2], m[1] != "mathbf" && m[1] != "boxed")
		return len(m[0])
	}
	if m := environment().FindStringSubmatch(s); m != nil {
		l.symbol(m[1])
		return len(m[0])
	}
	if m := degree().FindString(s); m != "" {
		l.symbol("°")
		return len(m)
	}
	if m := command().FindStringSubmatch(s); m != nil {
		if synonym, ok := synonyms[m[1]]; ok {
			m[1] = synonym
		}
		l.symbol(m[1])
		return len(m[0])
	}
	_, size := utf8.DecodeRuneInString(s)
	if s[0] != '$' || l.currency {
		l.symbol(s[:size])
	}
	return size
}

func (l *lexer) numeral(s string) (text string, size int) {
	if m := repeating().FindStringSubmatch(s); m != nil {
		return m[1] + "(" + m[2] + m[3] + ")", len(m[0])
	}
	m := grouped().FindString(s)
	if m == "" && l.brackets == 0 && !l.comma {
		m = commas().FindString(s)
	}
	if m != "" && !moreDigits().MatchString(s[len(m):]) {
		return ungroup.Replace(m), len(m)
	}
	m = decimal().FindString(s)
	return m, len(m)
}

func (l *lexer) letters(run string, prose bool) {
	switch lower := strings.ToLower(run); {
	case lower == "and" || lower == "or":
		if l.after(",") {
			l.tokens = l.tokens[:len(l.tokens)-1]
		}
		l.symbol(lower)
	case lower == "inf" || lower == "infinity":
		l.symbol("∞")
	case lower == "pi" || lower == "sqrt" || lower == "abs" || functions[lower] != nil:
		l.symbol(lower)
	case prose || len(run) > 3 || len(run) != utf8.RuneCountInString(run):
		l.tokens = append(l.tokens, token{word, lower})
	default:
		l.tokens = append(l.tokens, token{letters, run})
	}
}

func (l *lexer) symbol(text string) {
	t := token{symbol, text}
	switch {
	case t.opens() && text != "{":
		l.brackets++
	case t.closes() && text != "}":
		l.brackets--
	}
	l.tokens = append(l.tokens, t)
}

// spell returns the tokens with a space between each two.
func spell(tokens []token) string {
	texts := make([]string, len(tokens))
	for i, t := range tokens {
		texts[i] = t.text
	}
	return strings.Join(texts, " ")
}

// split cuts tokens at the separators that are outside all brackets, and returns those too.
func split(tokens []token, separators ...string) (parts [][]token, found []string) {
	start, depth := 0, 0
	for i, t := range tokens {
		switch {
		case t.opens():
			depth++
		case t.closes():
			depth--
		case depth == 0 && t.is(separators...):
			parts, found, start = append(parts, tokens[start:i]), append(found, t.text), i+1
		}
	}
	return append(parts, tokens[start:]), found
}

// enclosed reports whether the first token is a bracket that the last one closes.
func enclosed(tokens []token) bool {
	depth := 0
	for i, t := range tokens {
		if t.opens() {
			depth++
		} else if t.closes() {
			depth--
		}
		if depth <= 0 {
			return i > 0 && i == len(tokens)-1
		}
	}
	return false
}

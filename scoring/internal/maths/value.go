package maths

import (
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
)

type kind int

const (
	quantity   kind = iota // text is its letter, if it is a lone variable
	phrase                 // words, or an infinity
	set                    // or a bare list
	sequence               // a tuple, interval or matrix; text is its brackets
	union                  // of intervals and sets
	equation               // of two sides
	membership             // a variable and its range, however that was written
	inequality             // any other; text is its signs, turned to point left
)

type value struct {
	kind  kind
	text  string
	items []value
	named bool // items[0] only names items[1], as in x = 5

	amount scalar
	unit   unit
	form   form
}

// reading is a whole answer. Its value means nothing once it has failed.
type reading struct {
	value        value
	names, units map[string]bool
	failed       bool
}

// name matches the spelling of x, a_1, \theta, f(x) and (x, y).
var name = text.Pattern(`^(?:(?:[a-zA-Z]|` + greek + `)(?: _ (?:\w+|\{ \w+ \}))?(?: \( [a-z] \))?|\( [a-z](?: , [a-z])+ \))$`)

func read(tokens []token) *reading {
	r := &reading{names: map[string]bool{}, units: map[string]bool{}}
	items := r.list(tokens)
	if r.value = items[0]; len(items) > 1 {
		r.value = value{kind: set, items: items}
	}
	if len(r.names) > 1 { // x = 1, y = 2 says more than 1, 2
		r.value.keepNames()
	}
	return r
}

func (v *value) keepNames() {
	v.named = false
	for i := range v.items {
		v.items[i].keepNames()
	}
}

func (r *reading) fail() value {
	r.failed = true
	return value{}
}

// list returns one value or more. An item with one ± counts as two; with more it is ambiguous.
func (r *reading) list(tokens []token) []value {
	parts, separators := split(tokens, ",", ";", "and", "or")
	var items []value
	for _, part := range parts {
		at := slices.Index(part, token{symbol, "±"})
		if at < 0 || slices.Contains(part, token{symbol, `\{`}) {
			items = append(items, r.relation(part))
			continue
		}
		for _, sign := range []string{"+", "-"} {
			signed := slices.Clone(part)
			signed[at].text = sign
			items = append(items, r.relation(signed))
		}
	}
	if len(parts) == 2 && separators[0] == "or" && len(items) == 2 && items[0].kind == membership && items[1].kind == membership && len(r.names) == 1 {
		return []value{member(items[0].items[0], value{kind: union, items: []value{items[0].items[1], items[1].items[1]}})}
	}
	return items
}

func (r *reading) relation(tokens []token) value {
	sides, found := split(tokens, "=", "∈", "<", "≤", ">", "≥")
	if found == nil {
		return r.union(tokens)
	}
	isName := func(side int) bool { return name().MatchString(spell(sides[side])) }
	signs := strings.Join(found, "")
	if strings.Trim(signs, ">≥") == "" || signs == "=" && !isName(0) {
		slices.Reverse(sides)
		slices.Reverse(found)
		signs = strings.NewReplacer(">", "<", "≥", "≤").Replace(strings.Join(found, ""))
	}
	items := each(sides, r.union)
	// subject reports whether one side names what the others describe, and notes the name.
	subject := func(side int) bool {
		for i := range sides {
			if isName(i) != (i == side) || i != side && len(sides[side]) == 1 && slices.Contains(sides[i], sides[side][0]) {
				return false
			}
		}
		r.names[spell(sides[side])] = true
		return true
	}
	switch {
	case signs == "=":
		return value{kind: equation, items: items, named: subject(0)}
	case signs == "∈" && subject(0):
		return member(items[0], items[1])
	case strings.Trim(signs, "<≤") != "" || len(sides) > 3:
		return r.fail()
	case len(sides) == 3 && subject(1):
		return member(items[1], interval(items[0], signs, items[2]))
	case len(sides) == 2 && subject(0):
		return member(items[0], interval(value{kind: phrase, text: "- ∞"}, "<"+signs, items[1]))
	case len(sides) == 2 && subject(1):
		return member(items[1], interval(items[0], signs+"<", value{kind: phrase, text: "∞"}))
	}
	return value{kind: inequality, text: signs, items: items}
}

func member(variable, within value) value {
	return value{kind: membership, items: []value{variable, within}, named: within.kind != quantity}
}

func interval(low value, signs string, high value) value {
	brackets := map[string]string{"<<": "()", "<≤": "(]", "≤<": "[)", "≤≤": "[]"}
	return value{kind: sequence, text: brackets[signs], items: []value{low, high}}
}

func (r *reading) union(tokens []token) value {
	if parts, found := split(tokens, "∪"); found != nil {
		return value{kind: union, items: each(parts, r.item)}
	}
	return r.item(tokens)
}

func (r *reading) item(tokens []token) value {
	if enclosed(tokens) {
		inner := tokens[1 : len(tokens)-1]
		parts, commas := split(inner, ",")
		switch brackets := tokens[0].text + tokens[len(tokens)-1].text; {
		case brackets == "beginend":
			return r.matrix(inner)
		case brackets == `\{\}` && len(inner) == 0:
			return value{kind: set}
		case brackets == `\{\}` || brackets == "{}" && commas != nil:
			return value{kind: set, items: r.list(inner)}
		case brackets == "langlerangle" && commas != nil:
			return value{kind: sequence, text: "()", items: each(parts, r.relation)}
		case commas != nil:
			return value{kind: sequence, text: brackets, items: each(parts, r.relation)}
		case brackets == "()" && len(inner) == 1:
			return r.item(inner)
		}
	}
	if text := strings.TrimPrefix(spell(tokens), "+ "); text == "∞" || text == "- ∞" || isPhrase(tokens) {
		return value{kind: phrase, text: strings.ToLower(text)}
	}
	return r.quantity(tokens)
}

// isPhrase reports whether tokens are words alone. As products, "no" would equal "on".
func isPhrase(tokens []token) bool {
	return !slices.ContainsFunc(tokens, func(t token) bool { return !t.alphabetic() }) &&
		slices.ContainsFunc(tokens, func(t token) bool { return t.kind == word || len(t.text) > 1 })
}

// matrix reads a single column as a tuple, which is the other way to write a vector.
func (r *reading) matrix(tokens []token) value {
	rows, _ := split(tokens, `\\`)
	if n := len(rows) - 1; n > 0 && len(rows[n]) == 0 {
		rows = rows[:n]
	}
	if !slices.Contains(tokens, token{symbol, "&"}) {
		return value{kind: sequence, text: "()", items: each(rows, r.item)}
	}
	return value{kind: sequence, text: "matrix", items: each(rows, func(row []token) value {
		cells, _ := split(row, "&")
		return value{kind: sequence, items: each(cells, r.item)}
	})}
}

func (r *reading) quantity(tokens []token) value {
	tokens, u := cutUnit(tokens)
	amount, f, ok := evaluate(tokens)
	if !ok {
		return r.fail()
	}
	v := value{kind: quantity, amount: amount, unit: u, form: f}
	if u != (unit{}) {
		r.units[u.name] = true
	} else if len(tokens) == 1 && tokens[0].kind == letters {
		v.text = tokens[0].text
	}
	return v
}

func each(parts [][]token, read func([]token) value) []value {
	values := make([]value, len(parts))
	for i, part := range parts {
		values[i] = read(part)
	}
	return values
}

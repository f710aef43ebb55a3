package maths

import (
	"slices"
	"strings"
	"sync"

	"github.com/volley/volley/internal/text"
)

type unitKind int

const (
	remark  unitKind = iota // unknown words, which may change the value: both sides must have them
	measure                 // either side may leave it out
	base                    // only the answer may leave it out, as 42_8 is not 42
)

type unit struct {
	kind unitKind
	name string
}

var percent = unit{measure, "%"}

// measures maps each spelling to the first of its group. It lists what is harmless,
// because no list of hedges and multipliers could be complete.
var measures = sync.OnceValue(func() map[string]string {
	const groups = `% percent, ° deg degree, rad radian, $ dollar usd, ¢ cent, € euro, £,
		mm millimeter millimetre, cm centimeter centimetre, m meter metre, km kilometer kilometre,
		in inch inches, ft foot feet, yd yard, mi mile, unit, acre, mph,
		mg milligram, g gram, kg kilogram, oz ounce, lb pound, ton,
		ml milliliter millilitre, l liter litre, cup, pint, quart, gal gallon,
		s sec second, min minute, h hr hour, day, week, month, year, calorie,
		way, point, side, digit, solution, value, integer, person people, student, coin, item, book, page, game`
	names := map[string]string{}
	for group := range strings.SplitSeq(groups, ",") {
		spellings := strings.Fields(group)
		for _, s := range spellings {
			names[s] = spellings[0]
			if len(s) > 2 || s == "lb" || s == "hr" {
				names[s+"s"] = spellings[0]
			}
		}
	}
	return names
})

var (
	subscripted = text.Pattern(`^(?:- )?[\d.]+ _ (?:(\d+)|\{ (\d+) \})$`)
	dimension   = text.Pattern(`^(?:(square|sq|cubic) )?(\S+)(?: \^ (?:([23])|\{ ([23]) \}))?$`)
)

// cutUnit separates an amount from its base subscript, its currency or the words after it.
func cutUnit(tokens []token) ([]token, unit) {
	if m := subscripted().FindStringSubmatch(spell(tokens)); m != nil {
		digits := tokens[:slices.Index(tokens, token{symbol, "_"})]
		if m[1]+m[2] == "10" {
			return digits, unit{}
		}
		return digits, unit{base, "_" + m[1] + m[2]}
	}
	for i, t := range tokens {
		if t.is("$", "€", "£") && (i == 0 || i == 1 && tokens[0].is("-")) {
			return slices.Concat(tokens[:i], tokens[i+1:]), unit{measure, t.text}
		}
		if t.kind == symbol && functions[t.text] != nil && i < len(tokens)-1 {
			break // the degrees of \sin 30° belong to the argument
		}
		if t.kind == letters && len(t.text) == 1 || !t.alphabetic() && !t.is("%", "°", "¢", "$", "€", "sec") {
			continue
		}
		text := strings.ToLower(spell(tokens[i:]))
		// After a variable, as in x + cm, bare letters are more variables.
		if name, ok := measureName(text); ok && (t.kind != letters || !slices.ContainsFunc(tokens[:i], token.alphabetic)) {
			return tokens[:i], unit{measure, name}
		}
		if t.kind != letters {
			return tokens[:i], unit{remark, text}
		}
	}
	return tokens, unit{}
}

// measureName gives "square feet per second" and "ft ^ 2 / s" one name.
func measureName(text string) (string, bool) {
	parts := strings.SplitN(strings.Replace(text, " per ", " / ", 1), " / ", 2)
	for i, part := range parts {
		m := dimension().FindStringSubmatch(part)
		if m == nil || measures()[m[2]] == "" {
			return "", false
		}
		power := map[string]string{"square": "2", "sq": "2", "cubic": "3"}[m[1]] + m[3] + m[4]
		if power != "" && (measures()[m[2]] == "%" || measures()[m[2]] == "°") {
			return "", false
		}
		parts[i] = measures()[m[2]] + power
	}
	return strings.Replace(strings.Join(parts, "/"), "mi/h", "mph", 1), true
}

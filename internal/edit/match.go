package edit

import (
	"slices"
	"strings"
)

// match is a place where some lines were found.
type match struct {
	at      int
	indents indents
}

func unended(l string) string { return strings.TrimSuffix(strings.TrimSuffix(l, "\n"), "\r") }
func trimEnd(l string) string { return strings.TrimRight(l, " \t\r\n") }
func squeeze(l string) string { return strings.Join(strings.Fields(l), " ") }
func indent(l string) string  { return l[:len(l)-len(strings.TrimLeft(l, " \t"))] }

// find returns the places of want from a line on, by the strictest comparison that finds any.
// Once it has two, it leaves out those that overlap.
func (f *file) find(want []string, from int) (found []match) {
	for _, key := range []func(string) string{unended, trimEnd, squeeze} {
		have, keys := keysOf(f.lines[from:], key), keysOf(want, key)
		for i, end := 0, 0; i+len(keys) <= len(have); i++ {
			if i < end && len(found) > 1 || !slices.Equal(have[i:i+len(keys)], keys) {
				continue
			}
			if indents, alike := compareIndents(want, f.lines[from+i:]); alike {
				if found = append(found, match{from + i, indents}); i >= end {
					end = i + len(keys)
				}
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

func keysOf(lines []string, key func(string) string) []string {
	keys := make([]string, len(lines))
	for i, l := range lines {
		keys[i] = key(l)
	}
	return keys
}

// indents maps each indent that the model wrote to the file's. It is nil if none differs.
type indents map[string]string

// compareIndents refuses lines that the model has on one level and the file on two, as new ones could then go on either.
func compareIndents(written, actual []string) (_ indents, alike bool) {
	all, differ := indents{}, false
	for i, l := range written {
		if squeeze(l) == "" {
			continue
		}
		from, to := indent(l), indent(actual[i])
		if known, seen := all[from]; seen && known != to {
			return nil, false
		}
		all[from], differ = to, differ || from != to
	}
	if !differ {
		return nil, true
	}
	return all, true
}

// apply indents a new line as the file would. An unknown indent keeps its distance from the nearest that is known.
func (all indents) apply(l string) string {
	own := indent(l)
	if all == nil || own == l {
		return l
	}
	if known, seen := all[own]; seen {
		return known + l[len(own):]
	}
	nearest, distance, tab := "", -1, 0 // tab is how many of the model's spaces stand for one of the file's tabs
	for from, to := range all {
		if d := max(len(from)-len(own), len(own)-len(from)); distance < 0 || d < distance || d == distance && from < nearest {
			nearest, distance = from, d
		}
		if tabs := strings.Count(to, "\t"); tabs > 0 && !strings.Contains(from, "\t") {
			tab = max(tab, len(from)/tabs)
		}
	}
	base, more, unit := all[nearest], len(own)-len(nearest), " "
	if tab > 0 {
		more, unit = more/tab, "\t"
	} else if own != "" {
		unit = own[len(own)-1:]
	}
	return base[:max(0, len(base)+min(0, more))] + strings.Repeat(unit, max(0, more)) + l[len(own):]
}

package scoring

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

func newNumber(config Config) (scorer, error) {
	tolerance, ok := new(big.Rat).SetString(strconv.FormatFloat(config.Tolerance, 'g', -1, 64))
	if !ok || tolerance.Sign() < 0 {
		return nil, errors.New("tolerance must be 0 or more")
	}
	return newMatcher(config, func(output, target string) (trajectory.Score, error) {
		want, wantText := lastNumber(target)
		if want == nil {
			return trajectory.Score{}, fmt.Errorf("the target %q holds no number: mend the row, or use another scorer", text.Line(target, 60))
		}
		got, gotText := lastNumber(output)
		if got == nil {
			return verdict(false, "no number in the answer, target %s", wantText), nil
		}
		distance := got.Abs(got.Sub(got, want))
		return verdict(distance.Cmp(tolerance) <= 0, "answer %s, target %s", gotText, wantText), nil
	})
}

const unsigned = `(?:(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3}\b)?`

var (
	anyNumber = text.Pattern(`(-?)\p{Sc}?(` + unsigned + `)(?:/([1-9]\d*))?`)
	// A Markdown heading also starts with ####, but has words in it.
	markedNumber = text.Pattern(`(?m)####[ \t]*([-\p{Sc}]*` + unsigned + `)[ \t.\r]*$`)
	fraction     = text.Pattern(`\\[dt]?frac\{(-?\d+)\}\{(\d+)\}`)
	withoutLaTeX = strings.NewReplacer("{,}", ",", `,\!`, ",", `\,`, ",", `\$`, "$", "−", "-")
)

// lastNumber returns the number after the last "####", or else the last in s, or nil.
func lastNumber(s string) (value *big.Rat, written string) {
	s = fraction().ReplaceAllString(withoutLaTeX.Replace(s), "$1/$2")
	if marks := markedNumber().FindAllStringSubmatch(s, -1); marks != nil {
		s = marks[len(marks)-1][1]
	}
	all := anyNumber().FindAllStringSubmatchIndex(s, -1)
	for i := len(all) - 1; i >= 0; i-- {
		at := all[i]
		before, _ := utf8.DecodeLastRuneInString(s[:at[0]])
		if before == '^' || strings.HasSuffix(s[:at[0]], "^{") { // the 2 of m^2
			continue
		}
		afterWord := unicode.IsLetter(before) || unicode.IsDigit(before) || before == ')'
		if written = strings.ReplaceAll(s[at[4]:at[5]], ",", ""); written[0] == '.' && (afterWord || before == '.') {
			written = written[1:] // a full stop, not a decimal point
		}
		if at[3] > at[2] && !afterWord && before != '-' { // else a subtraction or a dash
			written = "-" + written
		}
		if len(written) > 10_000 || at[7]-at[6] > 10_000 {
			return nil, ""
		}
		value, _ = new(big.Rat).SetString(written)
		if at[6] >= 0 && value != nil {
			divisor, _ := new(big.Rat).SetString(s[at[6]:at[7]])
			value, written = value.Quo(value, divisor), written+"/"+s[at[6]:at[7]]
		}
		return value, text.Line(written, 60)
	}
	return nil, ""
}

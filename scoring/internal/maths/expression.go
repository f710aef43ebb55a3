package maths

import (
	"math"
	"math/cmplx"
	"slices"
	"strings"

	"github.com/volley/volley/internal/text"
)

const greek = "alpha|beta|gamma|delta|theta|lambda|mu|rho|sigma|tau|phi|omega"

var (
	greekLetters = strings.Split(greek, "|")
	scientific   = text.Pattern(`^(?:- )?[1-9](?:\.\d+)? \* 10 \^ (?:(?:- )?\d+|[{(] (?:- )?\d+ [})])$`)
	mixed        = text.Pattern(`^(\d+) (?:frac (?:\{ (\d+) \}|(\d)) ?(?:\{ (\d+) \}|(\d))|(\d+) / (\d+))(?: |$)`)
)

// form is how an expression is written. Value alone would reward copying out
// the problem "compute 2^{10}", "expand (x+1)^2" or "factor x^2-1".
type form struct {
	undone    int // functions, and arithmetic that could have been carried out
	additions int
	variables int // counting each mention
	factors   int // sums with variables that multiply other variables, or are raised to a power
}

func (f form) within(target form) bool {
	return f.undone <= target.undone && f.additions <= target.additions && f.variables <= target.variables && f.factors == target.factors
}

type operand struct {
	scalar
	sum  bool // of several terms
	atom bool // a variable, pi or e, whose powers cannot be carried out
}

// parser evaluates as it reads. A failure empties its tokens, which ends every loop.
type parser struct {
	tokens []token
	form   form
	failed bool
	long   bool // some constant has too many digits for a float
	angle  bool // within the argument of a function
}

func evaluate(tokens []token) (scalar, form, bool) {
	p := parser{tokens: slices.Clone(tokens)}
	s := p.sum().scalar
	if scientific().MatchString(spell(tokens)) {
		p.form = form{}
	}
	imprecise := p.long && slices.ContainsFunc(s, func(n number) bool { return n.inexact != 0 })
	return s, p.form, !p.failed && len(p.tokens) == 0 && s.known() && !imprecise
}

func (p *parser) fail() operand {
	p.tokens, p.failed = nil, true
	return operand{scalar: scalar{{}}}
}

func (p *parser) peek() token {
	if len(p.tokens) == 0 {
		return token{}
	}
	return p.tokens[0]
}

func (p *parser) take(symbols ...string) bool {
	if !p.peek().is(symbols...) {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

// takeByte takes one letter of a run, or one digit of a numeral.
func (p *parser) takeByte() string {
	text := p.tokens[0].text
	if p.tokens[0].text = text[1:]; len(text) == 1 {
		p.tokens = p.tokens[1:]
	}
	return text[:1]
}

// result records one step of the evaluation.
func (p *parser) result(s scalar, undone bool) operand {
	if undone {
		p.form.undone++
	}
	p.long = p.long || !s.varies() && s[0].long()
	return operand{scalar: s}
}

func (p *parser) sum() operand {
	a := p.product()
	for p.peek().is("+", "-") {
		b := p.product()
		p.form.additions++
		a = p.result(a.with(add, b.scalar), a.rational() && b.rational())
		a.sum = true
	}
	return a
}

func (p *parser) product() operand {
	a := p.signed(p.mixedNumber)
	factors, divided := []operand{a}, false
	for {
		switch {
		case p.take("/"):
			a, divided = p.divide(a, p.signed(p.power)), true
			continue
		case p.take("*"):
			factors, divided = append(factors, p.signed(p.mixedNumber)), false
		case !p.startsFactor():
			p.countFactors(factors)
			return a
		case divided: // 1/2x has two readings
			return p.fail()
		default:
			factors = append(factors, p.power())
		}
		b := factors[len(factors)-1]
		a = p.result(a.with(mul, b.scalar), a.rational() && b.rational())
	}
}

func (p *parser) countFactors(factors []operand) {
	factors = slices.DeleteFunc(factors, func(a operand) bool { return !a.varies() })
	for _, a := range factors {
		if a.sum && len(factors) > 1 {
			p.form.factors++
		}
	}
}

// startsFactor reports whether what follows multiplies without a sign. A numeral never does: 1 2 is not 2.
func (p *parser) startsFactor() bool {
	t := p.peek()
	return t.kind == letters || t.is("(", "{", "frac", "sqrt", "binom", "pi", "abs") || t.is(greekLetters...) || p.startsFunction()
}

func (p *parser) startsFunction() bool {
	return p.peek().kind == symbol && functions[p.peek().text] != nil
}

func (p *parser) divide(a, b operand) operand {
	nested := a.rational() && b.rational() && (!a.integer() || !b.integer())
	return p.result(a.with(quo, b.scalar), nested || b.sum && !b.varies())
}

func (p *parser) signed(next func() operand) operand {
	switch {
	case p.take("+"):
		return p.signed(next)
	case p.take("-"):
		a := p.signed(next)
		a.scalar, a.atom = a.with(mul, whole(-1)), false
		return a
	}
	return next()
}

// mixedNumber reads 1\frac{4}{5} or 1 4/5, or failing that a power.
func (p *parser) mixedNumber() operand {
	const longest = 8 // tokens
	m := mixed().FindStringSubmatch(spell(p.tokens[:min(longest, len(p.tokens))]))
	if m == nil {
		return p.power()
	}
	part := scalar{quo(parseNumeral(m[2]+m[3]+m[6]), parseNumeral(m[4]+m[5]+m[7]))}
	if !part.proportion() {
		return p.fail()
	}
	p.tokens = p.tokens[len(strings.Fields(m[0])):]
	return p.result(part.with(add, scalar{parseNumeral(m[1])}), false)
}

func (p *parser) power() operand {
	a := p.primary()
	switch {
	case p.take("!"): // only one: 5!! is not (5!)!
		a = p.result(a.apply(factorial), true)
	case p.angle && p.take("°"):
		a = p.result(a.with(mul, scalar{inexact(math.Pi / 180)}), false)
	}
	if p.take("^") {
		return p.raise(a, p.signed(p.exponent))
	}
	return a
}

// exponent leaves a factorial unread, as 2^3! has two readings.
func (p *parser) exponent() operand {
	a := p.primary()
	if p.take("^") {
		return p.raise(a, p.signed(p.exponent))
	}
	return a
}

func (p *parser) raise(a, b operand) operand {
	if a.sum && a.varies() && b.integer() {
		p.form.factors++
	}
	s := a.with(pow, b.scalar)
	return p.result(s, s.rational() || !a.atom && (b.integer() || !a.varies() && !a.rational()))
}

func (p *parser) primary() operand {
	t := p.peek()
	switch {
	case t.kind == numeral:
		p.tokens = p.tokens[1:]
		return p.result(scalar{parseNumeral(t.text)}, false)
	case t.kind == letters:
		return p.named(p.takeByte())
	case p.take("pi") || p.take(greekLetters...):
		return p.named(t.text)
	case p.take("("):
		return p.until(")")
	case p.take("{"):
		return p.until("}")
	case p.take("|"):
		return p.result(p.until("|").apply(abs), true)
	case p.take("abs"):
		return p.result(p.primary().apply(abs), true)
	case p.take("frac"):
		return p.divide(p.argument(), p.argument())
	case p.take("binom"):
		return p.result(p.argument().with(binomial, p.argument().scalar), true)
	case p.take("sqrt"):
		index := whole(2)
		if p.take("[") {
			index = p.until("]").scalar
		}
		return p.raise(p.primary(), operand{scalar: whole(1).with(quo, index)})
	case p.startsFunction():
		p.tokens = p.tokens[1:]
		return p.function(t.text)
	}
	return p.fail()
}

func (p *parser) until(closing string) operand {
	if a := p.sum(); p.take(closing) {
		return a
	}
	return p.fail()
}

// argument reads a single digit where there are no braces, as in \frac43.
func (p *parser) argument() operand {
	if p.peek().kind == numeral {
		return p.result(scalar{parseNumeral(p.takeByte())}, false)
	}
	return p.primary()
}

func (p *parser) named(name string) operand {
	if p.take("_") {
		braced := p.take("{")
		index := p.peek()
		if index.kind == symbol {
			return p.fail()
		}
		if p.tokens = p.tokens[1:]; braced && !p.take("}") {
			return p.fail()
		}
		name += "_" + index.text
	}
	switch name {
	case "i":
		return operand{scalar: scalar{inexact(1i)}}
	case "e":
		return operand{scalar: scalar{inexact(math.E)}, atom: true}
	case "pi":
		return operand{scalar: scalar{inexact(math.Pi)}, atom: true}
	}
	p.form.variables++
	return operand{scalar: variable(name), atom: true}
}

// function reads what follows a function's name, as in \log_2 8, \sin^2(x) and \cos 2x.
func (p *parser) function(name string) operand {
	f, divisor, exponent := functions[name], whole(1), whole(1)
	of := func(n number) number { return inexact(f(n.float())) }
	if name == "log" && p.take("_") {
		f = cmplx.Log
		divisor = p.primary().apply(of)
	}
	if p.take("^") {
		exponent = p.primary().scalar
		if !exponent.integer() || exponent[0].exact.Sign() < 0 { // \sin^{-1} is no reciprocal
			return p.fail()
		}
	}
	defer func(outer bool) { p.angle = outer }(p.angle)
	p.angle = true
	var x scalar
	if p.peek().is("(") {
		x = p.primary().scalar
	} else {
		for x = p.power().scalar; p.startsFactor() && !p.startsFunction(); {
			x = x.with(mul, p.power().scalar)
		}
	}
	return p.result(x.apply(of).with(quo, divisor).with(pow, exponent), true)
}

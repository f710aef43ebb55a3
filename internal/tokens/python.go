package tokens

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ardanlabs/jinja"
	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/pyjson"
)

// This file reads and writes values as Python does. The engine's own filters write
// 2.0 as 2, sort keys when they indent, and escape other characters.

// fromJSON keeps the order of keys. It returns Undefined for what is not JSON.
func fromJSON(text string) jinja.Value {
	if !json.Valid([]byte(text)) {
		return jinja.Undefined()
	}
	return fromResult(gjson.Parse(text))
}

func fromResult(r gjson.Result) jinja.Value {
	switch {
	case r.IsObject():
		object := jinja.NewDict()
		for key, value := range r.ForEach {
			object.AsDict().Set(key.Str, fromResult(value))
		}
		return object
	case r.IsArray():
		var items []jinja.Value
		for _, item := range r.ForEach {
			items = append(items, fromResult(item))
		}
		return jinja.NewList(items)
	case r.IsBool():
		return jinja.NewBool(r.Bool())
	case r.Type == gjson.String:
		return jinja.NewString(r.Str)
	case r.Type == gjson.Null:
		return jinja.None()
	case strings.ContainsAny(r.Raw, ".eE"):
		return jinja.NewFloat(r.Num)
	}
	if n, err := strconv.ParseInt(r.Raw, 10, 64); err == nil {
		return jinja.NewInt(n)
	}
	return jinja.NewString(r.Raw) // past 64 bits, the digits are kept at the price of quotes
}

// notation is a way to write values: json.dumps with its options, or repr.
type notation struct {
	repr            bool
	comma, colon    string
	newline, indent string
	sorted, ascii   bool
}

// toJSON is the tojson filter of transformers.
func toJSON(args []jinja.Value, options map[string]jinja.Value) (jinja.Value, error) {
	if len(args) != 1 {
		return jinja.Undefined(), errors.New("the options of tojson must be named")
	}
	n := notation{comma: ", ", colon: ": ", sorted: options["sort_keys"].IsTruthy(), ascii: options["ensure_ascii"].IsTruthy()}
	if indent := options["indent"]; indent.IsInt() {
		n.comma, n.newline, n.indent = ",", "\n", strings.Repeat(" ", int(indent.AsInt()))
	}
	if separators := options["separators"]; separators.IsList() {
		n.comma, n.colon = separators.AsList().Get(0).AsString(), separators.AsList().Get(1).AsString()
	}
	return n.text(args[0]), nil
}

// toString is the string filter.
func toString(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	switch {
	case args[0].IsUndefined():
		return jinja.NewString(""), nil
	case args[0].IsString():
		return args[0], nil
	}
	return notation{repr: true, comma: ", ", colon: ": "}.text(args[0]), nil
}

func (n notation) text(v jinja.Value) jinja.Value {
	var b strings.Builder
	n.write(&b, v)
	return jinja.NewString(b.String())
}

func (n notation) write(b *strings.Builder, v jinja.Value) {
	inner := n
	inner.newline += n.indent
	each := func(brackets string, count int, item func(int)) {
		b.WriteByte(brackets[0])
		for i := range count {
			if i > 0 {
				b.WriteString(n.comma)
			}
			b.WriteString(inner.newline)
			item(i)
		}
		if count > 0 {
			b.WriteString(n.newline)
		}
		b.WriteByte(brackets[1])
	}
	switch {
	case v.IsList():
		each("[]", v.AsList().Len(), func(i int) { inner.write(b, v.AsList().Get(i)) })
	case v.IsDict():
		keys := v.AsDict().Keys
		if n.sorted {
			keys = slices.Sorted(slices.Values(keys))
		}
		each("{}", len(keys), func(i int) {
			n.quote(b, keys[i])
			b.WriteString(n.colon)
			inner.write(b, v.AsDict().Data[keys[i]])
		})
	case v.IsString():
		n.quote(b, v.AsString())
	case v.IsFloat():
		b.WriteString(pyjson.FormatFloat(v.AsFloat()))
	case v.IsInt() || n.repr:
		b.WriteString(v.String())
	case v.IsBool():
		b.WriteString(strconv.FormatBool(v.AsBool()))
	default:
		b.WriteString("null")
	}
}

func (n notation) quote(b *strings.Builder, s string) {
	quote := '"'
	if n.repr && (!strings.Contains(s, "'") || strings.Contains(s, `"`)) {
		quote = '\''
	}
	b.WriteRune(quote)
	for _, r := range s {
		switch {
		case r == quote || r == '\\':
			b.WriteString(`\` + string(r))
		case r == '\n' || r == '\r' || r == '\t' || !n.repr && (r == '\b' || r == '\f'):
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		case n.repr && !unicode.IsPrint(r) && r <= 0xff:
			fmt.Fprintf(b, `\x%02x`, r)
		case n.repr && !unicode.IsPrint(r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		case r < ' ' || n.ascii && r > '~':
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(b, `\u%04x`, unit)
			}
		default:
			b.WriteRune(r)
		}
	}
	b.WriteRune(quote)
}

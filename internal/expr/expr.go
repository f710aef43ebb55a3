// Package expr evaluates expr-lang expressions and {{ }} templates over a JSON
// object. A missing name is an error, and no value is ever evaluated in its turn.
package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
)

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	source  string
	program *vm.Program
	names   []string
	path    []ast.Node // set if the expression only names a value, as a.b[0] does
}

// Compile checks an expression.
func Compile(source string) (*Expr, error) {
	e := &Expr{source: strings.TrimSpace(source)}
	tree, err := parser.Parse(e.source)
	if err != nil {
		return nil, e.fail(err)
	}
	var names survey
	if ast.Walk(&tree.Node, &names); names.err != nil {
		return nil, e.fail(names.err)
	}
	e.names = slices.DeleteFunc(names.used, func(name string) bool { return slices.Contains(names.declared, name) })
	e.path = plainPath(tree.Node)
	if e.program, err = expr.Compile(e.source, expr.Function("$get", get), expr.Function("$number", asNumber), expr.Patch(strict{names.declared})); err != nil {
		return nil, e.fail(err)
	}
	return e, nil
}

func (e *Expr) fail(err error) error {
	if located := (*file.Error)(nil); errors.As(err, &located) {
		err = errors.New(strings.ReplaceAll(located.Message, "<nil>", "null"))
	}
	return fmt.Errorf("in `%s`: %w", text.Line(e.source, 80), err)
}

// Names returns the names that the expression looks up.
func (e *Expr) Names() []string { return e.names }

// Bool evaluates a condition.
func (e *Expr) Bool(s *Scope) (bool, error) {
	value, err := expr.Run(e.program, s)
	if err != nil {
		return false, e.fail(err)
	}
	truth, ok := value.(bool)
	if !ok {
		return false, e.fail(fmt.Errorf("the result is %s, not true or false: compare it with something", text.Line(fmt.Sprint(value), 40)))
	}
	return truth, nil
}

// JSON evaluates the expression. A value that is only named comes back as it was
// written, so 1.50 and long numbers keep their digits.
func (e *Expr) JSON(s *Scope) (json.RawMessage, error) {
	if raw := e.follow(s); raw != nil {
		return raw, nil
	}
	value, err := expr.Run(e.program, s)
	if err != nil {
		return nil, e.fail(err)
	}
	raw, err := jsontext.Marshal(value)
	if err != nil {
		return nil, e.fail(err)
	}
	return raw, nil
}

// Text evaluates the expression to text. Null is an error.
func (e *Expr) Text(s *Scope) (string, error) {
	raw, err := e.JSON(s)
	if err != nil {
		return "", err
	}
	if string(raw) == "null" {
		return "", e.fail(fmt.Errorf("the value is null: write `%s ?? \"\"` to allow that", text.Line(e.source, 40)))
	}
	return Text(raw), nil
}

// Text returns a JSON string's content, and any other JSON value as it is written.
func Text(raw json.RawMessage) string {
	var s string
	if len(raw) > 0 && raw[0] == '"' && jsontext.Read(raw, &s) == nil {
		return s
	}
	return string(raw)
}

// follow returns the value that a plain path names, or nil to leave it to the program.
func (e *Expr) follow(s *Scope) (raw json.RawMessage) {
	for _, step := range e.path {
		switch step := step.(type) {
		case *ast.IdentifierNode:
			raw, _ = s.lookup(step.Value)
		case *ast.StringNode:
			var object map[string]json.RawMessage
			_ = json.Unmarshal(raw, &object)
			raw = object[step.Value]
		case *ast.IntegerNode:
			var list []json.RawMessage
			if json.Unmarshal(raw, &list) != nil || step.Value >= len(list) {
				return nil
			}
			raw = list[step.Value]
		}
	}
	return raw
}

func plainPath(node ast.Node) []ast.Node {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		return []ast.Node{node}
	case *ast.MemberNode:
		switch node.Property.(type) {
		case *ast.StringNode, *ast.IntegerNode:
			if path := plainPath(node.Node); path != nil {
				return append(path, node.Property)
			}
		}
	}
	return nil
}

// survey finds the names that an expression uses and declares, and the calls that it may not make.
type survey struct {
	used, declared []string
	err            error
}

func (s *survey) Visit(node *ast.Node) {
	switch node := (*node).(type) {
	case *ast.IdentifierNode:
		s.used = append(s.used, node.Value)
	case *ast.VariableDeclaratorNode:
		s.declared = append(s.declared, node.Name)
	case *ast.CallNode:
		s.err = fmt.Errorf("there is no function %s: expr-lang's are called like trim(x) or split(x, \",\")", node.Callee)
	case *ast.BuiltinNode:
		if node.Name == "now" {
			s.err = errors.New("now() would differ when the run is resumed")
		}
	}
}

// strict sends every lookup through get, since expr-lang's own gives nil for a missing key.
type strict struct{ declared []string }

func (s strict) Visit(node *ast.Node) {
	lookup := func(object, key ast.Node) {
		*node = &ast.CallNode{Callee: &ast.IdentifierNode{Value: "$get"}, Arguments: []ast.Node{object, key, &ast.BoolNode{}}}
	}
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if !slices.Contains(s.declared, n.Value) {
			lookup(&ast.IdentifierNode{Value: "$env"}, &ast.StringNode{Value: n.Value})
		}
	case *ast.MemberNode:
		lookup(n.Node, n.Property)
	case *ast.ChainNode:
		*node = allowMissing(n.Node)
	case *ast.BinaryNode:
		if n.Operator == "??" {
			allowMissing(n.Left)
		}
		if slices.Contains([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, n.Operator) && isNumeric(n.Left) != isNumeric(n.Right) {
			cell := &n.Left
			if isNumeric(n.Left) {
				cell = &n.Right
			}
			*cell = &ast.CallNode{Callee: &ast.IdentifierNode{Value: "$number"}, Arguments: []ast.Node{*cell}}
		}
	}
}

// isNumeric reports whether a node is a number as written, or a list or range of such.
func isNumeric(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		return true
	case *ast.UnaryNode:
		return isNumeric(n.Node)
	case *ast.ArrayNode:
		return len(n.Nodes) > 0 && isNumeric(n.Nodes[0])
	case *ast.BinaryNode:
		return n.Operator == ".."
	}
	return false
}

func allowMissing(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.CallNode:
		n.Arguments[2] = &ast.BoolNode{Value: true}
		allowMissing(n.Arguments[0])
	case *ast.BinaryNode:
		if n.Operator == "??" {
			allowMissing(n.Right)
		}
	}
	return node
}

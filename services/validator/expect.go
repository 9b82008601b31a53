package validator

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/ext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// expectCost bounds one expectation. It is enough to search the largest output many times over.
const expectCost = 100_000_000

var expectEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("output", cel.DynType),
		cel.Variable("steps", cel.MapType(cel.StringType, cel.DynType)),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		ext.Strings(),
		ext.Encoders(),
	)
})

// expectation is the compiled "expect" of a step. The zero value is that of a step that has none.
type expectation struct {
	checked *cel.Ast
	err     error
	// reads is false for an expression such as "true", which holds whatever the command does.
	reads bool
	// steps lists the saved outputs that it names.
	steps []string
}

func compileExpectation(text string) expectation {
	if text == "" {
		return expectation{}
	}
	env, err := expectEnv()
	if err != nil {
		return expectation{err: err}
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return expectation{err: fmt.Errorf("%s, at character %d", first.Message, first.Location.Column()+1)}
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return expectation{err: fmt.Errorf("it gives %s, not true or false", result)}
	}
	e := expectation{checked: checked}
	ast.PreOrderVisit(checked.NativeRep().Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		e.reads = e.reads || node.AsIdent() == "output" || node.AsIdent() == "steps"
		if field := node.AsSelect(); node.Kind() == ast.SelectKind && !field.IsTestOnly() && field.Operand().AsIdent() == "steps" {
			e.steps = append(e.steps, field.FieldName())
		}
	}))
	return e
}

// asserts reports whether a step could tell a command that works from one that only says so.
func asserts(step surface.Step, expect *expectation) bool {
	return expect.reads || step.ExpectCode != "" && step.ExpectCode != surface.OK
}

// check returns nil if the expectation is true.
func (e expectation) check(ctx context.Context, output any, saved object) error {
	if e.checked == nil {
		return e.err
	}
	env, err := expectEnv()
	if err != nil {
		return err
	}
	program, err := env.Program(e.checked, cel.CostLimit(expectCost), cel.InterruptCheckFrequency(100))
	if err != nil {
		return err
	}
	switch result, _, err := program.ContextEval(ctx, object{"output": output, "steps": saved}); {
	case err != nil:
		return fmt.Errorf("it cannot be evaluated: %w", err)
	case result.Value() == false:
		return errors.New("it is false")
	case result.Value() != true:
		return fmt.Errorf("it gives %s, not true or false", result.Type().TypeName())
	}
	return nil
}

var savedValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{steps\.([^{}.\[\]][^{}]*)\}`) })

// substitute returns args with each ${steps.NAME.field} replaced by what lookup gives for its path. A list index is written
// [0] or .0. A string that is nothing else becomes the value itself, of whatever type.
func substitute(args any, lookup func(path []string) (any, error)) (result any, err error) {
	switch args := args.(type) {
	case object:
		replaced := make(object, len(args))
		for key, member := range args {
			if replaced[key], err = substitute(member, lookup); err != nil {
				return nil, err
			}
		}
		return replaced, nil
	case []any:
		replaced := make([]any, len(args))
		for i, item := range args {
			if replaced[i], err = substitute(item, lookup); err != nil {
				return nil, err
			}
		}
		return replaced, nil
	case string:
		return substituteText(args, lookup)
	}
	return args, nil
}

func substituteText(text string, lookup func(path []string) (any, error)) (any, error) {
	var b strings.Builder
	end := 0
	for _, span := range savedValue().FindAllStringSubmatchIndex(text, -1) {
		value, err := lookup(strings.FieldsFunc(text[span[2]:span[3]], func(r rune) bool { return r == '.' || r == '[' || r == ']' }))
		if err != nil || span[1]-span[0] == len(text) {
			return value, err
		}
		part, isText := value.(string)
		if !isText {
			encoded, err := strictjson.Encode(value)
			if err != nil {
				return nil, err
			}
			part = string(encoded)
		}
		b.WriteString(text[end:span[0]] + part)
		end = span[1]
	}
	return b.String() + text[end:], nil
}

package validator

import (
	"errors"
	"fmt"
	"maps"
	"regexp/syntax"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// maxSubschemas bounds one schema, because the cost of compiling it grows with the square of that number.
const maxSubschemas = 10_000

// checkCommands checks each command by itself.
func (c *check) checkCommands() {
	var texts []string
	for _, command := range c.Commands {
		texts = append(texts, string(command.InputSchema), string(command.OutputSchema))
	}
	schemas := eachDistinct(texts, compileSchema)
	for i := range c.Commands {
		command, at := &c.Commands[i], pointer("/commands/%d", i)
		c.checkSpelling(at, "/$defs/command")
		c.checkSensitivity(at, command.Sensitivity)
		for j, code := range command.Errors {
			c.checkCode(pointer("%s/errors/%d", at, j), code)
		}
		c.inputs = append(c.inputs, schemas[2*i].schema)
		for j, field := range []string{"/input_schema", "/output_schema"} {
			for _, problem := range schemas[2*i+j].problems {
				c.fail(at+pointer("%s%s", field, problem.Pointer), problem.Message, problem.Mend)
			}
		}
		if only, _ := surface.Lookup(c.value, at+"/input_schema/type"); only != "object" && c.isText(at+"/input_schema/type") {
			c.fail(at+"/input_schema/type", "arguments are always an object, so no call could satisfy this schema", `Write "object".`)
		}
		c.checkImplementation(at, command)
	}
}

// eachDistinct returns work's result for each input. It works once for equal inputs, and on all processors.
// A library's panic on a vendor's text is raised again in the caller, where a server recovers from it.
func eachDistinct[T any](inputs []string, work func(string) T) []*T {
	results := make([]*T, len(inputs))
	started := map[string]*T{}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, input := range inputs {
		if started[input] == nil {
			result := new(T)
			started[input] = result
			workers.Go(func() (err error) {
				defer func() {
					if cause := recover(); cause != nil {
						err = fmt.Errorf("%v\n%s", cause, debug.Stack())
					}
				}()
				*result = work(input)
				return nil
			})
		}
		results[i] = started[input]
	}
	if err := workers.Wait(); err != nil {
		panic(err)
	}
	return results
}

// compiledSchema is a schema, or its problems with pointers from its own root.
type compiledSchema struct {
	schema   *surface.Schema
	problems []Problem
}

func compileSchema(text string) compiledSchema {
	if !strings.HasPrefix(text, "{") {
		return compiledSchema{}
	}
	document, _ := strictjson.Decode([]byte(text)) // It is a part of a text that has been decoded.
	var problems []Problem
	subschemas := 0
	eachObject(document, nil, func(keywords object, path []string) {
		subschemas++
		// Under "properties" the same key would name a field, whose value is a schema.
		switch keywords["x-secret"].(type) {
		case nil, bool, object:
		default:
			problems = append(problems, Problem{
				Pointer: string(join(path).AppendToken("x-secret")), Message: "x-secret is not a boolean, so it hides nothing",
				Mend: "Write true, without quotes.",
			})
		}
	})
	if subschemas > maxSubschemas {
		return compiledSchema{problems: []Problem{{
			Message: fmt.Sprintf("the schema has more than %d parts", maxSubschemas), Mend: `Share its repeated parts through "$defs".`,
		}}}
	}
	schema, err := surface.CompileSchema([]byte(text))
	if err != nil {
		problems = append(problems, explainSchema(document, err)...)
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return strings.Compare(a.Pointer, b.Pointer) })
	return compiledSchema{schema, problems}
}

func eachObject(value any, path []string, visit func(object, []string)) {
	switch value := value.(type) {
	case object:
		visit(value, path)
		for key, member := range value {
			eachObject(member, append(path, key), visit)
		}
	case []any:
		for i, item := range value {
			eachObject(item, append(path, strconv.Itoa(i)), visit)
		}
	}
}

func join(path []string) (at jsontext.Pointer) {
	for _, token := range path {
		at = at.AppendToken(token)
	}
	return at
}

// explainSchema places the compiler's error. The compiler stops at the first bad reference, so this looks for all of them.
func explainSchema(document any, err error) []Problem {
	var problems []Problem
	eachObject(document, nil, func(keywords object, path []string) {
		ref, ok := keywords["$ref"].(string)
		if !ok {
			return
		}
		problem := Problem{Pointer: string(join(path).AppendToken("$ref")), Mend: `Put the schema under "$defs", and refer to "#/$defs/NAME".`}
		if !strings.HasPrefix(ref, "#") {
			problem.Message = fmt.Sprintf("the remote reference %q is not followed: a schema may refer only to itself", ref)
		} else if _, found := surface.Lookup(document, jsontext.Pointer(ref[1:])); !found && strings.HasPrefix(ref, "#/") {
			problem.Message = fmt.Sprintf("the reference %q leads nowhere: it is read from the root of this schema", ref)
		} else {
			return
		}
		problems = append(problems, problem)
	})
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			byPlace := map[string]Problem{}
			explainKeywords(failure, byPlace)
			problems = slices.AppendSeq(problems, maps.Values(byPlace))
		}
	}
	if len(problems) == 0 {
		cause := strings.ReplaceAll(err.Error(), "ahcp:///schema", "")
		return []Problem{{Message: "the schema does not compile: " + cause, Mend: "Write JSON Schema 2020-12 that refers only to itself."}}
	}
	return problems
}

// explainKeywords keeps the first complaint of the metaschema about each place.
func explainKeywords(failure *jsonschema.ValidationError, byPlace map[string]Problem) {
	for _, cause := range failure.Causes {
		explainKeywords(cause, byPlace)
	}
	at := string(join(failure.InstanceLocation))
	if _, seen := byPlace[at]; seen || len(failure.Causes) > 0 {
		return
	}
	problem := Problem{
		Pointer: at,
		Message: "the schema does not compile: " + failure.ErrorKind.LocalizedString(message.NewPrinter(language.English)),
		Mend:    "Write this keyword as JSON Schema 2020-12 has it.",
	}
	if format, ok := failure.ErrorKind.(*kind.Format); ok {
		if _, isPattern := errors.AsType[*syntax.Error](format.Err); isPattern {
			problem.Mend = "Patterns are RE2, which has no look-around and no back-references."
		}
	}
	byPlace[at] = problem
}

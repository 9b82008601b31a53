package gateway

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/services/gateway/catalog"
	"github.com/ahcp-mesh/ahcp/services/gateway/policy"
	"github.com/ahcp-mesh/ahcp/surface"
)

// nameCall gives the call an id if it has none.
func (c *call) nameCall() {
	if c.CallID == "" {
		c.CallID, c.unnamed = surface.NewCallID(), true
	}
}

// readRequest finishes reading the request, fills in its defaults, and checks everything in it but the arguments.
func (c *call) readRequest() error {
	if c.read != nil {
		if err := c.read(&c.Request); err != nil {
			return err
		}
	}
	c.nameCall()
	c.Session, c.Timeout = cmp.Or(c.Session, surface.DefaultSession), cmp.Or(c.Timeout, surface.DefaultTimeout)
	for _, claim := range [...]string{c.claim, c.AGIN} {
		if claim != "" && claim != c.caller.AGIN {
			return surface.Errorf(surface.PermissionDenied, "the request claims the AGIN %.256q, but its token is that of %q", claim, c.caller.AGIN)
		}
	}
	for _, name := range [...]struct{ what, text string }{
		{"command id", c.CommandID}, {"call id", c.CallID}, {"session", c.Session}, {"agent principal", cmp.Or(c.Principal, "-")},
	} {
		if !surface.IsName(name.text) {
			return surface.Errorf(surface.InvalidArgument, "the %s must be %s", name.what, surface.NameRule)
		}
	}
	if c.Timeout < 0 || c.Timeout > surface.MaxTimeout {
		return surface.Errorf(surface.InvalidArgument, "the timeout must be between 1ms and %s", surface.MaxTimeout)
	}
	return nil
}

// arguments are a call's arguments, in each form that the pipeline needs.
type arguments struct {
	// text is what the caller sent, and what the executor gets.
	text  jsontext.Value
	value any
	// canonical identifies the arguments whatever their key order and white space, and masked is it without secrets.
	// validate sets both.
	canonical, masked jsontext.Value
}

func readArguments(text jsontext.Value) (arguments, error) {
	if len(text) > surface.MaxArgs {
		return arguments{}, tooLargeArguments()
	}
	if trimmed := bytes.TrimSpace(text); len(trimmed) == 0 || string(trimmed) == "null" {
		text = jsontext.Value("{}")
	}
	value, err := strictjson.Decode(text)
	if err != nil {
		return arguments{}, toolcall.Unreadable("the arguments", err)
	}
	if text.Kind() != '{' {
		return arguments{}, surface.Errorf(surface.InvalidArgument, "the arguments must be a JSON object")
	}
	return arguments{text: text, value: value}, nil
}

func tooLargeArguments() error {
	return surface.Errorf(surface.TooLarge, "a call's arguments are at most %d MiB: pass large files as artifacts", surface.MaxArgs>>20)
}

func (a *arguments) validate(command *catalog.Command) error {
	schemas, err := command.Schemas()
	if err != nil {
		return fmt.Errorf("compiling the schemas of %s: %w", command.ID, err)
	}
	if violations := schemas.Input.Validate(a.value); violations != nil {
		shown, text := listViolations(violations)
		return surface.Errorf(surface.InvalidArgument, "the arguments do not fit %s: %s", command.ID, text).With("violations", shown)
	}
	if a.canonical, err = strictjson.Encode(a.value); err != nil {
		return err
	}
	a.masked = a.canonical
	if masked, secrets := schemas.Input.Mask(a.value); len(secrets) > 0 {
		a.masked, err = strictjson.Encode(masked)
	}
	if bytes.IndexByte(a.masked, '@') >= 0 {
		a.masked = urlPassword.ReplaceAll(a.masked, []byte("${1}"+surface.Masked+"@"))
	}
	return err
}

// urlPassword finds the password of a string that is a URL. It matches no character that could make it code, which a caller
// might otherwise hide from an approver.
var urlPassword = regexp.MustCompile(`([:,\[]"[a-zA-Z][\w+.-]*://[\w.~%+-]*:)[\w.~%!*+,=:-]+@`)

// maxViolations keeps the answer to a huge bad request small.
const maxViolations = 100

func listViolations(all []surface.Violation) (shown []surface.Violation, text string) {
	shown = all[:min(len(all), maxViolations)]
	parts := make([]string, len(shown))
	for i := range shown {
		shown[i].Pointer, shown[i].Message = audit.Cut(shown[i].Pointer, surface.MaxName), audit.Cut(shown[i].Message, 1024)
		parts[i] = shown[i].String()
	}
	if more := len(all) - len(shown); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return shown, strings.Join(parts, "; ")
}

// checkOutput keeps an executor's fault from reaching an agent as a success.
func checkOutput(command *catalog.Command, output jsontext.Value) error {
	if len(output) > surface.MaxOutput {
		return surface.OutputTooLarge(len(output))
	}
	value, err := strictjson.Decode(output)
	if err != nil {
		failure := toolcall.Unreadable(command.ID+" ran, but its output", err)
		if failure.Code == surface.InvalidArgument {
			failure.Code = surface.Internal
		}
		return failure
	}
	// The arguments were validated, so the schemas have compiled.
	schemas, _ := command.Schemas()
	if violations := schemas.Output.Validate(value); violations != nil {
		_, text := listViolations(violations)
		return surface.Errorf(surface.Internal, "%s ran, but its output breaks its own schema, which is its vendor's to mend: %s", command.ID, text)
	}
	return nil
}

func policyCall(command *catalog.Command, args arguments) policy.Call {
	return policy.Call{Command: command.ID, SideEffects: command.SideEffects, Sensitivity: command.Sensitivity, Args: args.value}
}

// describe resolves and validates a call for `ahcp policy test`. Without arguments it skips the schema,
// so that a rule which does not read them can be tried without making any up.
func (g *Gateway) describe(commandID string, text []byte) (policy.Call, error) {
	args, err := readArguments(text)
	if err != nil {
		return policy.Call{}, err
	}
	command, err := g.catalog.Resolve(commandID, func(string) bool { return true })
	if err == nil && len(text) > 0 {
		err = args.validate(command)
	}
	if err != nil {
		return policy.Call{}, err
	}
	return policyCall(command, args), nil
}

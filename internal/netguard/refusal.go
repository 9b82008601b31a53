package netguard

import (
	"fmt"
	"strings"
)

// Refusal is the error for a destination that the guard does not let anyone reach.
// It names the destination as it was asked for, never the address behind a name.
type Refusal struct {
	// Destination is HOST:PORT.
	Destination string
	// Reason completes the sentence "refused, because…".
	Reason string
	// Command is the shell command that would allow the destination. It is empty if nothing can.
	Command string
}

func (r *Refusal) Error() string {
	message := fmt.Sprintf("the network guard refused %s: %s", r.Destination, r.Reason)
	if r.Command != "" {
		message += ". An operator can open it with: " + r.Command
	}
	return message
}

// refuseUntilAllowed is the refusal that an exception would lift.
func refuseUntilAllowed(to endpoint, reason string) *Refusal {
	// Of the characters that parseEndpoint admits, only the brackets of an IPv6 address mean something to a shell.
	argument := to.String()
	if strings.Contains(argument, "[") {
		argument = "'" + argument + "'"
	}
	return &Refusal{Destination: to.String(), Reason: reason, Command: "ahcp allow " + argument}
}

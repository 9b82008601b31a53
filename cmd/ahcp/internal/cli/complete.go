package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/portable"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// completeCall completes a command's id, then its arguments' names, then their values, from the live catalog.
// A key press starts no host, and any failure is no completions.
func completeCall(command *cobra.Command, words []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
	defer cancel()
	if dir, err := home.Find(); os.Getenv("AHCP_ADDR") == "" && (err != nil || !dir.Occupied()) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	host, err := connect(ctx, asAgent)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer host.Close()

	var offers []offer
	if len(words) == 0 {
		offers = commandOffers(ctx, host, typed)
	} else if command.Name() == "call" {
		schema, _ := argumentsOf(ctx, host, words[0])
		offers = argumentOffers(schema, words[1:], typed)
	}
	var completions []cobra.Completion
	directive := cobra.ShellCompDirectiveNoFileComp
	for _, o := range offers {
		// A shell inserts the text as it is, and a vendor wrote it.
		if strings.HasPrefix(o.text, typed) && shellWord(o.text) == o.text {
			completions = append(completions, cobra.CompletionWithDesc(o.text, harmless(oneLine(o.about))))
			if strings.HasSuffix(o.text, "=") || strings.HasSuffix(o.text, ".") {
				directive |= cobra.ShellCompDirectiveNoSpace
			}
		}
	}
	return completions, directive
}

type offer struct{ text, about string }

// commandOffers offers ids or, among more than a page of them, the surfaces' names.
func commandOffers(ctx context.Context, host *client.Client, typed string) (offers []offer) {
	const most = 1000
	request := &ahcpv1.ListCommandsRequest{Match: []string{typed + "*"}, PageSize: most}
	page, err := host.ListCommands(ctx, request)
	if page.GetNextCursor() == "" || strings.Contains(typed, ".") {
		for _, c := range page.GetCommands() {
			offers = append(offers, offer{c.GetId(), c.GetTitle()})
		}
		return offers
	}
	for ; err == nil; page, err = host.ListCommands(ctx, request) {
		for _, c := range page.GetCommands() {
			offers = append(offers, offer{text: surface.NameOf(c.GetId()) + "."})
		}
		if request.Cursor = page.GetNextCursor(); request.GetCursor() == "" {
			break
		}
	}
	return slices.Compact(offers)
}

func argumentOffers(schema portable.Argument, given []string, typed string) (offers []offer) {
	if name, _, hasValue := strings.Cut(typed, "="); hasValue {
		field := schema.Field(name)
		if field.Takes("array") {
			field = field.Item()
		}
		for _, choice := range field.Choices {
			offers = append(offers, offer{text: name + "=" + cmp.Or(strictjson.Unquote(choice), string(choice))})
		}
		if field.Takes("boolean") {
			offers = append(offers, offer{text: name + "=true"}, offer{text: name + "=false"})
		}
		return offers
	}
	for _, field := range schema.Fields() {
		used := slices.ContainsFunc(given, func(word string) bool { return strings.HasPrefix(word, field.Name+"=") })
		if !used || field.Takes("array") {
			offers = append(offers, offer{field.Name + "=", field.Description})
		}
	}
	return offers
}

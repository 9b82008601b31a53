// Package address has the commands on the addresses that Chrome fills forms with.
package address

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

const page = "Menu → Passwords and autofill → Contact info"

// Area is the saved addresses.
func Area() command.Area {
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.address.list",
				Title:       "List the saved addresses",
				Description: "Shows the postal addresses and contact details that autofill offers in forms.",
				HumanPath:   page,
				Sensitivity: surface.Operator,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.address.save",
				Title:       "Save an address",
				Description: "Adds a postal address with contact details for autofill or, with id, changes the given fields of one.",
				HumanPath:   page + " → Add",
				SideEffects: []string{"profile"},
				Sensitivity: surface.Operator,
				Errors:      []surface.Code{surface.NotFound, surface.CommandFailed},
			}, save),
			command.Define(executorkit.Spec{
				ID:          "chrome.address.remove",
				Title:       "Delete a saved address",
				HumanPath:   page + " → ⋮ on the address → Delete",
				SideEffects: []string{"profile"},
				Sensitivity: surface.Operator,
				Errors:      []surface.Code{surface.NotFound, surface.CommandFailed},
			}, remove),
		},
		Tasks: []surface.ParityTask{command.Task("keep-an-address", "Save an address, correct it and delete it",
			command.Saved("home", command.Step("chrome.address.save", `{"organization":"Harbour Tea","street":"1 Quay","country":"GB"}`, "")),
			command.Step("chrome.address.save", `{"id":"${steps.home.id}","street":"2 Quay"}`, ""),
			command.Step("chrome.address.list", `{}`,
				"output.addresses.exists(a, a.id == steps.home.id && a.street == '2 Quay' && a.country == 'GB')"),
			command.Step("chrome.address.remove", `{"id":"${steps.home.id}"}`, ""),
			command.Step("chrome.address.list", `{}`, "!output.addresses.exists(a, a.id == steps.home.id)"),
		)},
		OutOfScope: []surface.Exclusion{
			{Title: "Payment methods, identity documents and travel details", Reason: "A card or passport is not an agent's to read or to store."},
		},
	}
}

// address has nil for a field that is empty or, in arguments, that is to stay as it is.
type address struct {
	ID           string  `json:"id,omitzero"`
	Name         *string `json:"name,omitzero" jsonschema:"maxLength=500"`
	Organization *string `json:"organization,omitzero" jsonschema:"maxLength=500"`
	Street       *string `json:"street,omitzero" jsonschema:"maxLength=1000" jsonschema_description:"May have several lines."`
	City         *string `json:"city,omitzero" jsonschema:"maxLength=500"`
	Region       *string `json:"region,omitzero" jsonschema:"maxLength=500" jsonschema_description:"The state, province or county."`
	PostalCode   *string `json:"postal_code,omitzero" jsonschema:"maxLength=50"`
	Country      *string `json:"country,omitzero" jsonschema:"pattern=^[A-Z]{2}$" jsonschema_description:"Like GB. By default, Chrome's."`
	Phone        *string `json:"phone,omitzero" jsonschema:"maxLength=50"`
	Email        *string `json:"email,omitzero" jsonschema:"maxLength=500"`
}

// byType has the fields under Chrome's names.
func (a *address) byType() map[string]**string {
	return map[string]**string{
		"NAME_FULL": &a.Name, "COMPANY_NAME": &a.Organization, "ADDRESS_HOME_STREET_ADDRESS": &a.Street, "ADDRESS_HOME_CITY": &a.City,
		"ADDRESS_HOME_STATE": &a.Region, "ADDRESS_HOME_ZIP": &a.PostalCode, "ADDRESS_HOME_COUNTRY": &a.Country,
		"PHONE_HOME_WHOLE_NUMBER": &a.Phone, "EMAIL_ADDRESS": &a.Email,
	}
}

// entry is an address as autofillPrivate has it.
type entry struct {
	GUID   string  `json:"guid,omitzero"`
	Fields []field `json:"fields"`
}

type field struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

func all(ctx context.Context, settings extension.Page) (addresses []address, err error) {
	entries, err := extension.In[[]entry](ctx, settings, "autofillPrivate.getAddressList")
	for _, e := range entries {
		a := address{ID: e.GUID}
		places := a.byType()
		for _, f := range e.Fields {
			if place := places[f.Type]; place != nil && f.Value != "" {
				*place = &f.Value
			}
		}
		addresses = append(addresses, a)
	}
	return addresses, err
}

func indexOf(addresses []address, id string) int {
	return slices.IndexFunc(addresses, func(a address) bool { return a.ID == id })
}

// has reports whether an address holds the given fields, whatever Chrome did to their spacing and punctuation.
func (a address) has(fields []field) bool {
	essence := func(text string) string { return strings.Map(lettersAndDigits, text) }
	places := a.byType()
	return !slices.ContainsFunc(fields, func(f field) bool { return essence(*cmp.Or(*places[f.Type], new(""))) != essence(f.Value) })
}

func lettersAndDigits(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

type listOutput struct {
	Addresses []address `json:"addresses"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in paging.Args) (out listOutput, err error) {
	settings, done := extension.Settings(call.Browser)
	defer done()
	out.Addresses, out.Info, err = paging.All(ctx, call.Browser, in, func() ([]address, error) { return all(ctx, settings) })
	return out, err
}

func noSuch(id string) error {
	return command.Refuse(surface.NotFound, "there is no address %.40q: chrome.address.list shows them", id)
}

func save(ctx context.Context, call command.Call, in address) (out address, err error) {
	e := entry{GUID: in.ID}
	for kind, place := range in.byType() {
		if *place != nil && (**place != "" || in.ID != "") {
			e.Fields = append(e.Fields, field{kind, **place})
		}
	}
	if len(e.Fields) == 0 {
		return out, command.Refuse(surface.InvalidArgument, "give at least one field of the address")
	}
	slices.SortFunc(e.Fields, func(x, y field) int { return cmp.Compare(x.Type, y.Type) })
	settings, done := extension.Settings(call.Browser)
	defer done()
	before, err := all(ctx, settings)
	if err != nil {
		return out, err
	} else if in.ID != "" && indexOf(before, in.ID) < 0 {
		return out, noSuch(in.ID)
	}
	if err := refuseIfNoCountry(ctx, settings, in.Country); err != nil {
		return out, err
	}
	// Chrome does not add an address that it has.
	if i := slices.IndexFunc(before, func(a address) bool { return a.has(e.Fields) }); i >= 0 && in.ID == "" {
		return before[i], nil
	}
	if err := settings.Do(ctx, "autofillPrivate.saveAddress", e); err != nil {
		return out, err
	}
	err = extension.Until(ctx, "save the address as it was given", func() (bool, error) {
		after, err := all(ctx, settings)
		for _, a := range after {
			if a.ID == in.ID && a.has(e.Fields) || in.ID == "" && indexOf(before, a.ID) < 0 {
				out = a
			}
		}
		return out.ID != "", err
	})
	return out, err
}

func refuseIfNoCountry(ctx context.Context, settings extension.Page, code *string) error {
	if code == nil {
		return nil
	}
	type country struct {
		Code string `json:"countryCode"`
	}
	known, err := extension.In[[]country](ctx, settings, "autofillPrivate.getCountryList", false)
	if err == nil && !slices.Contains(known, country{*code}) {
		return command.Refuse(surface.InvalidArgument, "/country is not a country's two-letter code")
	}
	return err
}

type removeArgs struct {
	ID string `json:"id"`
}

func remove(ctx context.Context, call command.Call, in removeArgs) (address, error) {
	settings, done := extension.Settings(call.Browser)
	defer done()
	before, err := all(ctx, settings)
	i := indexOf(before, in.ID)
	if i < 0 {
		return address{}, cmp.Or(err, noSuch(in.ID))
	}
	if err := settings.Do(ctx, "autofillPrivate.removeAddress", in.ID); err != nil {
		return address{}, err
	}
	return before[i], extension.Until(ctx, "delete the address", func() (bool, error) {
		after, err := all(ctx, settings)
		return indexOf(after, in.ID) < 0, err
	})
}

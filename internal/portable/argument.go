package portable

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

// Argument is one of a command's arguments, as a command line needs to know it.
type Argument struct {
	Name, Description string
	Required          bool
	// Types is empty if the schema does not say.
	Types []string
	// Choices lists the values that are allowed, if there is such a list.
	Choices []jsontext.Value
	Default jsontext.Value

	schema, root object
}

// Arguments returns the root of a command's arguments.
func Arguments(original jsontext.Value) Argument {
	schema, _ := Input(original)
	root := object(strictjson.Members(schema))
	return describe("", root, root)
}

func describe(name string, schema, root object) Argument {
	a := Argument{Name: name, Description: strictjson.Unquote(schema.Get("description")), schema: schema, root: root}
	if section, target, ok := definition(strictjson.Unquote(schema.Get("$ref"))); ok {
		a.schema = strictjson.Members(object(strictjson.Members(root.Get(section))).Get(target))
	}
	a.Default = a.schema.Get("default")
	forms := []object{a.schema}
	for _, form := range slices.Concat(strictjson.Members(a.schema.Get("anyOf")), strictjson.Members(a.schema.Get("allOf"))) {
		forms = append(forms, strictjson.Members(form.Value))
	}
	for _, form := range forms {
		if one := strictjson.Unquote(form.Get("type")); one != "" {
			a.Types = append(a.Types, one)
		}
		for _, t := range strictjson.Members(form.Get("type")) {
			a.Types = append(a.Types, strictjson.Unquote(t.Value))
		}
		for _, choice := range strictjson.Members(form.Get("enum")) {
			a.Choices = append(a.Choices, choice.Value)
		}
	}
	return a
}

// Takes reports whether the schema names a type among the argument's.
func (a Argument) Takes(jsonType string) bool { return slices.Contains(a.Types, jsonType) }

// Fields returns the properties of an object.
func (a Argument) Fields() []Argument {
	var fields []Argument
	for _, p := range strictjson.Members(a.schema.Get("properties")) {
		field := describe(p.Name, strictjson.Members(p.Value), a.root)
		field.Required = bytes.Contains(a.schema.Get("required"), strictjson.Quote(p.Name))
		fields = append(fields, field)
	}
	return fields
}

// Has reports whether an object's schema names a property.
func (a Argument) Has(name string) bool {
	return object(strictjson.Members(a.schema.Get("properties"))).Get(name) != nil
}

// Field returns one property of an object. One that the schema does not name has no types, or those of the additional ones.
func (a Argument) Field(name string) Argument {
	for _, field := range a.Fields() {
		if field.Name == name {
			return field
		}
	}
	return describe(name, strictjson.Members(a.schema.Get("additionalProperties")), a.root)
}

// Item returns the items of an array.
func (a Argument) Item() Argument {
	return describe(a.Name, strictjson.Members(a.schema.Get("items")), a.root)
}

// Example makes up a value with only what is required.
func (a Argument) Example() jsontext.Value { return a.example(4) }

func (a Argument) example(depth int) jsontext.Value {
	switch {
	case a.Default != nil:
		return a.Default
	case len(a.Choices) > 0:
		return a.Choices[0]
	case a.Takes("object"):
		var fields object
		for _, field := range a.Fields() {
			if field.Required && depth > 0 {
				fields.Set(field.Name, field.example(depth-1))
			}
		}
		return fields.JSON()
	case a.Takes("array") && depth > 0:
		return strictjson.Array(a.Item().example(depth - 1))
	case a.Takes("integer"), a.Takes("number"):
		if least := a.schema.Get("minimum"); least != nil {
			return least
		}
		return jsontext.Value("1")
	case a.Takes("boolean"):
		return jsontext.Value("true")
	}
	return strictjson.Quote("…")
}

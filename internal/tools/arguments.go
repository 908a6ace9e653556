package tools

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/jsonstring"
	"supervisor/internal/text"
)

// Argument is one member of a call's arguments. Its value is well-formed JSON,
// and is valid only during the call.
type Argument struct {
	Name  string
	Value jsontext.Value
	// Text, unless it is empty, is a string that has been decoded already. Value is then only a stand-in.
	Text string
}

// Arguments are the arguments of a call, as the client sent them.
type Arguments []Argument

// canonical returns the arguments as one JSON object, in the order of their names.
func (arguments Arguments) canonical() string {
	out := []byte{'{'}
	for i, a := range slices.SortedFunc(slices.Values(arguments), func(a, b Argument) int { return strings.Compare(a.Name, b.Name) }) {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(jsonstring.Append(out, a.Name), ':')
		if a.Text == "" && a.Value.Kind() == '"' {
			a.Text, _ = jsonstring.Read(a.Value)
		}
		if a.Text == "" {
			out = append(out, a.Value...)
		} else {
			out = jsonstring.Append(out, a.Text)
		}
	}
	return string(append(out, '}'))
}

// parameter describes an argument, and stores its value in a field.
type parameter struct {
	name, alias string
	required    bool
	schema      property
	store       func(Argument) error
}

// property is a parameter's JSON Schema.
type property struct {
	Type        string `json:"type"`
	Description string `json:"description"`
	Minimum     *int64 `json:"minimum,omitempty"`
	Maximum     *int64 `json:"maximum,omitempty"`
}

func (p parameter) needed() parameter {
	p.required = true
	return p
}

// or accepts a second name, which other agents' tools use.
func (p parameter) or(alias string) parameter {
	p.alias = alias
	return p
}

// then adds a check of the stored value.
func (p parameter) then(check func() error) parameter {
	store := p.store
	p.store = func(a Argument) error {
		if err := store(a); err != nil {
			return err
		}
		return check()
	}
	return p
}

func wrongType(wanted string, a Argument) error {
	if a.Text != "" {
		return fmt.Errorf("must be %s, not a string", wanted)
	}
	return fmt.Errorf("must be %s, not %.40s", wanted, []byte(a.Value))
}

func stringParameter(name string, field *string, help string) parameter {
	return parameter{name: name, schema: property{Type: "string", Description: help}, store: func(a Argument) error {
		if a.Value.Kind() != '"' {
			return wrongType("a string", a)
		}
		if *field = a.Text; a.Text != "" {
			return nil
		}
		var size int
		if *field, size = jsonstring.Read(a.Value); size == 0 {
			return errors.New("is not valid Unicode; write other bytes with a command such as printf")
		}
		return nil
	}}
}

// nameParameter is a string that goes to the kernel, which cannot take NUL or more than limit bytes.
func nameParameter(name string, field *string, limit int, whenLong, help string) parameter {
	return stringParameter(name, field, help).then(func() error {
		switch {
		case len(*field) > limit:
			return fmt.Errorf("has %d bytes and may have at most %d; %s", len(*field), limit, whenLong)
		case strings.ContainsRune(*field, 0):
			return errors.New("must not hold a NUL character")
		}
		return nil
	})
}

const unbounded = math.MaxInt32

func integerParameter(name string, low, high int64, set func(int64), help string) parameter {
	schema := property{Type: "integer", Description: help}
	bounds := "an integer"
	if low != -unbounded {
		schema.Minimum, bounds = &low, "an integer of at least "+strconv.FormatInt(low, 10)
	}
	if high != unbounded {
		schema.Maximum, bounds = &high, bounds+" and at most "+strconv.FormatInt(high, 10)
	}
	return parameter{name: name, schema: schema, store: func(a Argument) error {
		const exact = 1 << 53
		number, err := strconv.ParseFloat(string(a.Value), 64)
		if err != nil || number != math.Trunc(number) || math.Abs(number) > exact ||
			low != -unbounded && number < float64(low) || high != unbounded && number > float64(high) {
			return wrongType(bounds, a)
		}
		set(int64(number))
		return nil
	}}
}

func booleanParameter(name string, set func(bool), help string) parameter {
	return parameter{name: name, schema: property{Type: "boolean", Description: help}, store: func(a Argument) error {
		if kind := a.Value.Kind(); kind != 't' && kind != 'f' {
			return wrongType("true or false", a)
		}
		set(a.Value.Kind() == 't')
		return nil
	}}
}

func into[T bool | int64](field *T) func(T)          { return func(value T) { *field = value } }
func intoOptional[T bool | int64](field **T) func(T) { return func(value T) { *field = &value } }
func intoInt(field *int) func(int64)                 { return func(value int64) { *field = int(value) } }

// bind stores the arguments. Null counts as absent, since some models send every
// argument. An unknown one is an error: ignoring it could do what was not meant.
func bind(arguments Arguments, parameters []parameter) error {
	given := make([]bool, len(parameters))
	for _, argument := range arguments {
		i := slices.IndexFunc(parameters, func(p parameter) bool { return argument.Name == p.name || p.alias != "" && argument.Name == p.alias })
		switch {
		case i < 0:
			return unknownArgument(argument.Name, parameters)
		case argument.Value.Kind() == 'n':
			continue
		case given[i]:
			return fmt.Errorf("%s is given twice; keep one", parameters[i].name)
		}
		given[i] = true
		if err := parameters[i].store(argument); err != nil {
			return fmt.Errorf("%s %w", argument.Name, err)
		}
	}
	for i, p := range parameters {
		if p.required && !given[i] {
			return fmt.Errorf("%s is missing; it must be a %s", p.name, p.schema.Type)
		}
	}
	return nil
}

func unknownArgument(name string, parameters []parameter) error {
	if len(parameters) == 0 {
		return errors.New("this tool takes no arguments")
	}
	var names []string
	for _, p := range parameters {
		names = append(names, p.name)
	}
	return fmt.Errorf("unknown argument %.60q%s; this tool takes %s", name, text.Suggest(name, names), strings.Join(names, ", "))
}

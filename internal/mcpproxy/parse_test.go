package mcpproxy

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"supervisor/internal/redact"
	"supervisor/internal/secrets"
)

const secret = "made-up-s3cret"

func redactorOf(values ...string) *redact.Redactor {
	var pairs []redact.Pair
	for _, value := range values {
		pairs = append(pairs, redact.Pair{Value: secrets.New(value), With: `["gone"]`})
	}
	return redact.New(pairs)
}

func decoded(t *testing.T, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		t.Fatalf("%q is not JSON", data)
	}
	return value
}

func FuzzAMessageStaysOneLineWithoutItsSecret(f *testing.F) {
	for _, seed := range []string{
		`{"result":{"a":"x made-up-s3cret","made-up-s3cret":[{"\u006dade-up-s3cret":1}],"n":91234567890},"id":1}`,
		"{\"id\":1,\r\"error\":{\"code\":1,\"message\":\"made-up-s3cret\",\"data\":[\n\"\\ud83d\xff\"]}}\r\n", `[]`, `{} {}`,
	} {
		f.Add([]byte(seed))
	}
	rs := newRedactors(redactorOf(secret, "1234567890"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parse(data)
		if err != nil {
			return
		}
		rs.message(&m)
		m.Result = m.Result.Without(opaque...)
		for _, line := range [][]byte{m.Append(nil, number(1)), Line(nil, "m", m.params)} {
			plain, _ := json.Marshal(decoded(t, line))
			if !utf8.Valid(line) || bytes.ContainsAny(line[:len(line)-1], "\r\n") || bytes.Contains(plain, []byte(secret)) || bytes.Contains(plain, []byte("1234567890")) {
				t.Fatalf("%q", line)
			}
		}
	})
}

func FuzzARequestStaysOneLine(f *testing.F) {
	f.Add([]byte("{\"params\":{\"arguments\":{\"a\":\n{\"id\":9,\"method\":\"tools/call\"}\r\n,\"b\":[\r\"\\n\"]}}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		params, err := ParamsOf(bytes.Clone(data))
		if err != nil || params == nil {
			return
		}
		line := Line(number(1), "m", params)
		paramsIn := func(message []byte) any { return decoded(t, message).(map[string]any)["params"] }
		if bytes.ContainsAny(line[:len(line)-1], "\r\n") || utf8.Valid(data) && !reflect.DeepEqual(paramsIn(line), paramsIn(data)) {
			t.Fatalf("%q became %q", data, line)
		}
	})
}

func FuzzCanonicalKeepsTheValue(f *testing.F) {
	for _, seed := range []string{`{"b":[1.0,{"d":"\u0041","c":null}], "a":9007199254740993}`, `"\ud800"`, `{"a":1,"a":2}`, `[[],{}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		out, err := canonical(data)
		if err != nil {
			return
		}
		if again, err := canonical(out); err != nil || !bytes.Equal(again, out) || !reflect.DeepEqual(decoded(t, data), decoded(t, out)) {
			t.Fatalf("%q became %q and %q: %v", data, out, again, err)
		}
		if change := describeChange("t", pin{Digest: "d", Definition: `{"other":"definition"}`}, out); strings.ContainsAny(change, "\x1b\r") {
			t.Fatalf("%q", change)
		}
	})
}

func TestCanonicalTellsDefinitionsApart(t *testing.T) {
	seen := map[string]int{}
	for i, alike := range [][]string{
		{`{"a":1,"b":"A"}`, ` { "b" : "\u0041", "a":1 }`}, {`9007199254740993`}, {`9007199254740992`}, {`"\ud800"`}, {`"\ud801"`}, {`"\ufffd"`},
		{`["a","b"]`}, {`["b","a"]`}, {`["a,b"]`}, {`{"a":"b"}`}, {`{"A":"b"}`}, {`"1"`}, {`1`}, {`{}`}, {`[]`},
	} {
		for j, value := range alike {
			out, err := canonical([]byte(value))
			if group, has := seen[string(out)]; err != nil || has != (j > 0) || has && group != i {
				t.Errorf("%s became %s: %v", value, out, err)
			}
			seen[string(out)] = i
		}
	}
	for _, refused := range []string{`{"a":1,"\u0061":2}`, strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1)} {
		if _, err := canonical([]byte(refused)); err == nil {
			t.Errorf("%s passes", refused)
		}
	}
}

func FuzzEventsHoldOnlyTheirData(f *testing.F) {
	f.Add(": hello\r\nevent: message\r\ndata: {\r\ndata:}\r\n\r\ndata: unfinished")
	f.Fuzz(func(t *testing.T, stream string) {
		var all []byte
		if err := readEvents(strings.NewReader(stream), func(data []byte) { all = append(all, data...) }, func(int) {}); err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(all) {
			if !strings.Contains(stream, "data:"+string(line)) {
				t.Fatalf("%q is no data of %q", line, stream)
			}
		}
	})
}

func FuzzATemplateMatchesItsExpansion(f *testing.F) {
	f.Add("a://b.c/{id}/(x){?q}", "1/2")
	f.Fuzz(func(t *testing.T, template, value string) {
		pattern, err := templatePattern(template)
		if uri := expression.ReplaceAllLiteralString(template, value); err == nil && utf8.ValidString(value) && !pattern.MatchString(uri) {
			t.Fatalf("%q misses %q", template, uri)
		}
	})
}

func FuzzPinsReadBack(f *testing.F) {
	f.Add([]byte(`{"version":1,"server":"s","tools":{"t":{"sha256":"00","definition":"{}"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p := &pins{}
		if tools, err := p.decode(data); err == nil {
			encoded, _ := p.encode(tools)
			if again, err := p.decode(encoded); err != nil || !reflect.DeepEqual(again, tools) {
				t.Fatalf("%q: %v", encoded, err)
			}
		}
	})
}

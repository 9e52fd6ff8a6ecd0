package webtext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxNesting is how deep JSON may nest.
const MaxNesting = 256

// ErrTooDeep is the error for JSON nested past MaxNesting.
var ErrTooDeep = fmt.Errorf("it nests deeper than %d levels", MaxNesting)

// ParseJSON reads one JSON value, keeping numbers as json.Number. Where an object repeats a key,
// parsers disagree about which value counts, so there are two readings: the last wins, then the first.
func ParseJSON(text []byte) (readings []any, err error) { return parseJSON(text, nil) }

// ParseMember is ParseJSON for a reader of one top-level member. The others are checked but not
// built, which takes a third of the time, and may have nil for their value.
func ParseMember(text []byte, name string) (readings []any, err error) {
	// Skipping a value does not measure its depth, so there must be too few brackets for that to matter.
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > MaxNesting {
		return ParseJSON(text)
	}
	return parseJSON(text, &name)
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func parseJSON(text []byte, only *string) (readings []any, err error) {
	tokens := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(tokens)
	for _, firstWins := range []bool{false, true} {
		tokens.Reset(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		p := jsonParser{firstWins: firstWins, tokens: tokens, only: only}
		value, err := p.value(0)
		if err != nil {
			return nil, err
		}
		if _, err := p.tokens.ReadToken(); !errors.Is(err, io.EOF) {
			return nil, errors.New("more follows the first JSON value")
		}
		readings = append(readings, value)
		if !p.repeated {
			break
		}
	}
	return readings, nil
}

type jsonParser struct {
	tokens              *jsontext.Decoder
	only                *string
	firstWins, repeated bool
}

func (p *jsonParser) value(depth int) (any, error) {
	token, err := p.tokens.ReadToken()
	if err != nil {
		return nil, err
	}
	switch kind := token.Kind(); kind {
	case '{', '[':
		if depth == MaxNesting {
			return nil, ErrTooDeep
		} else if kind == '{' {
			return p.object(depth + 1)
		}
		return p.array(depth + 1)
	case '"':
		return token.String(), nil
	case '0':
		return json.Number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func (p *jsonParser) object(depth int) (any, error) {
	object := map[string]any{}
	for p.tokens.PeekKind() != '}' {
		token, err := p.tokens.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		var value any
		if depth == 1 && p.only != nil && name != *p.only {
			_, err = p.tokens.ReadValue()
		} else {
			value, err = p.value(depth)
		}
		if err != nil {
			return nil, err
		}
		_, seen := object[name]
		p.repeated = p.repeated || seen
		if !seen || !p.firstWins {
			object[name] = value
		}
	}
	_, err := p.tokens.ReadToken()
	return object, err
}

func (p *jsonParser) array(depth int) (any, error) {
	array := []any{}
	for p.tokens.PeekKind() != ']' {
		value, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		array = append(array, value)
	}
	_, err := p.tokens.ReadToken()
	return array, err
}

package cli

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A record is one line of JSON, the same for consume and produce:
//
//	{"partition":0,"offset":7,"timestamp":"2027-01-01T10:00:00.5Z","key":null,"value":"hello","headers":[{"key":"h","value":"1"}]}
//
// encoding/json would read it wrongly in silence: it replaces bytes that are not UTF-8, and takes a field twice.

func appendJSONRecord(b []byte, r *kgo.Record) []byte {
	b = strconv.AppendInt(append(b, `{"partition":`...), int64(r.Partition), 10)
	b = strconv.AppendInt(append(b, `,"offset":`...), r.Offset, 10)
	b = r.Timestamp.UTC().AppendFormat(append(b, `,"timestamp":"`...), time.RFC3339Nano)
	b = appendJSONPair(append(b, `",`...), r.Key, r.Value)
	before := `,"headers":[{`
	for _, h := range r.Headers {
		b, before = append(appendJSONPair(append(b, before...), append([]byte{}, h.Key...), h.Value), '}'), ",{"
	}
	if len(r.Headers) > 0 {
		b = append(b, ']')
	}
	return append(b, '}')
}

func appendJSONPair(b, key, value []byte) []byte {
	return appendJSONBytes(append(appendJSONBytes(append(b, `"key":`...), key), `,"value":`...), value)
}

// appendJSONBytes appends null, a string or, since a JSON string cannot hold other bytes
// than UTF-8, an object with the bytes in base64.
func appendJSONBytes(b, data []byte) []byte {
	switch {
	case data == nil:
		return append(b, "null"...)
	case !utf8.Valid(data):
		return append(base64.StdEncoding.AppendEncode(append(b, `{"base64":"`...), data), `"}`...)
	}
	start := len(b)
	b, _ = jsontext.AppendQuote(b, data) // it fails only for what is not UTF-8
	if plain := start + plainPrefix(b[start:]); plain < len(b) {
		b = appendPrintable(b[:plain], bytes.Clone(b[plain:]))
	}
	return b
}

// A jsonParser reads records a token at a time, which is faster than by reflection.
type jsonParser struct {
	jsontext.Decoder
	line bytes.Buffer
	text []byte
}

const asItStands = "to write each line as it stands, leave out --format"

var errBadField = errors.New("bad field")

var jsonForms = map[string]string{
	"partition": "a whole number from 0", "timestamp": `a time with its zone, such as "2027-03-01T09:00:00Z", or milliseconds since 1970`,
	"key": `{"base64":"..."} with standard, padded base64`, "value": `{"base64":"..."} with standard, padded base64`,
	"headers": `a list such as [{"key":"a","value":"1"}], or an object such as {"a":"1"}`,
}

// parse returns nil for a blank line.
func (p *jsonParser) parse(at place, line []byte) (*kgo.Record, error) {
	if len(bytes.TrimSpace(line)) == 0 {
		return nil, nil
	}
	p.line = *bytes.NewBuffer(line)
	p.Reset(&p.line)
	r, err := p.record()
	if err == nil {
		if end := p.InputOffset(); len(bytes.TrimSpace(line[end:])) > 0 {
			return nil, fmt.Errorf("%v goes on after byte %d, where its record ends: give one object on each line, with no comma", at, end)
		}
		return r, nil
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%v ends in the middle of its JSON: put each record on one line, as 'jq -c' does", at)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("%v is not JSON at byte %d (%w): give one object on each line, in UTF-8", at, syntax.ByteOffset+1, syntax.Err)
	}
	return nil, fmt.Errorf("%v %w", at, err)
}

func (p *jsonParser) record() (*kgo.Record, error) {
	r, hasValue := &kgo.Record{Partition: anyPartition}, false
	err := p.object(func(name []byte) (err error) {
		var field string
		switch string(name) {
		case "key":
			field = "key"
			r.Key, err = p.bytes()
		case "value":
			field, hasValue = "value", true
			r.Value, err = p.bytes()
		case "headers":
			field, err = "headers", p.headers(r)
		case "timestamp":
			field, err = "timestamp", p.timestamp(r)
		case "partition":
			field, err = "partition", p.partition(r)
		case "offset": // the topic gives it a new one
			err = p.SkipValue()
		default:
			return fmt.Errorf("has the field %.100q: a record has only key, value, headers, timestamp, partition and offset; %s", name, asItStands)
		}
		if errors.Is(err, errBadField) {
			return fmt.Errorf("has a bad %q: give %s", field, jsonForms[field])
		}
		return err
	})
	switch {
	case errors.Is(err, errBadField):
		return nil, errors.New(`is not an object such as {"key":"a","value":"1"}; ` + asItStands)
	case err == nil && !hasValue: // to take that for null would delete the key from a compacted topic
		return nil, errors.New(`has no "value": give one, or null for a tombstone`)
	}
	return r, err
}

// object has field read the value of each name, which is only lent until then.
func (p *jsonParser) object(field func(name []byte) error) error {
	if token, err := p.ReadToken(); err != nil || token.Kind() != '{' {
		return cmp.Or(err, errBadField)
	}
	for p.PeekKind() != '}' {
		name, _, err := p.scalar()
		if err == nil {
			err = field(name)
		}
		if err != nil {
			return err
		}
	}
	_, err := p.ReadToken()
	return err
}

// scalar lends the content of a string, or the text of any other value, until the next read.
func (p *jsonParser) scalar() (text []byte, kind jsontext.Kind, err error) {
	value, err := p.ReadValue()
	switch kind = value.Kind(); {
	case err != nil || kind != '"':
		return value, kind, err
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1], kind, nil
	}
	p.text, err = jsontext.AppendUnquote(p.text[:0], value)
	return p.text, kind, err
}

// bytes reads what appendJSONBytes wrote. Any other JSON stands for its own text.
func (p *jsonParser) bytes() ([]byte, error) {
	text, kind, err := p.scalar()
	if err != nil || kind == 'n' {
		return nil, err
	}
	if kind == '{' && bytes.Contains(text, []byte(`"base64"`)) {
		var binary struct {
			Base64 *string `json:"base64"`
		}
		if json.Unmarshal(text, &binary, json.RejectUnknownMembers(true)) == nil && binary.Base64 != nil {
			if text, err = base64.StdEncoding.DecodeString(*binary.Base64); err != nil {
				return nil, errBadField
			}
			return text, nil
		}
	}
	return append([]byte{}, text...), nil
}

func (p *jsonParser) partition(r *kgo.Record) error {
	text, kind, err := p.scalar()
	if err != nil || kind == 'n' {
		return err
	}
	partition, err := strconv.ParseUint(strings.TrimSuffix(string(text), ".0"), 10, 31)
	if r.Partition = int32(partition); err != nil {
		return errBadField
	}
	return nil
}

// timeLayouts all have a zone, so none is ambiguous.
var timeLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z0700"}

func (p *jsonParser) timestamp(r *kgo.Record) error {
	text, kind, err := p.scalar()
	if err != nil || kind == 'n' {
		return err
	}
	if kind == '0' {
		if milliseconds, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			r.Timestamp = time.UnixMilli(milliseconds)
			return nil
		}
	}
	for _, layout := range timeLayouts {
		if r.Timestamp, err = time.Parse(layout, string(text)); err == nil {
			return nil
		}
	}
	return errBadField
}

// headers are a list, since a name may come twice, or for brevity an object.
func (p *jsonParser) headers(r *kgo.Record) error {
	if p.PeekKind() == '{' {
		return p.object(func(name []byte) (err error) {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(name)})
			r.Headers[len(r.Headers)-1].Value, err = p.bytes()
			return err
		})
	}
	switch token, err := p.ReadToken(); {
	case err != nil, token.Kind() == 'n':
		return err
	case token.Kind() != '[':
		return errBadField
	}
	for p.PeekKind() != ']' {
		var key, value []byte
		err := p.object(func(name []byte) (err error) {
			switch string(name) {
			case "key":
				key, err = p.bytes()
			case "value":
				value, err = p.bytes()
			default:
				err = errBadField
			}
			return err
		})
		if err != nil || key == nil {
			return cmp.Or(err, errBadField)
		}
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(key), Value: value})
	}
	_, err := p.ReadToken()
	return err
}

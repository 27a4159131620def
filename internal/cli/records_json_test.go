package cli

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func TestPrintedJSONIsReadBackExactly(t *testing.T) {
	text := rapid.Map(rapid.String(), func(s string) []byte { return append([]byte{}, s...) })
	data := rapid.OneOf(rapid.Just([]byte(nil)), rapid.Just([]byte(`{"base64":"/w=="}`)), text, rapid.SliceOfN(rapid.Byte(), 1, 20))
	rapid.Check(t, func(t *rapid.T) {
		want := &kgo.Record{
			Partition: rapid.Int32Min(0).Draw(t, "partition"), Timestamp: time.UnixMilli(rapid.Int64Range(-1, 1<<43).Draw(t, "time")).UTC(),
			Key: data.Draw(t, "key"), Value: data.Draw(t, "value"),
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			want.Headers = append(want.Headers, kgo.RecordHeader{Key: string(data.Draw(t, "name")), Value: data.Draw(t, "header")})
		}
		line := appendJSONRecord(nil, want)
		if got, err := new(jsonParser).parse(place{}, line); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s gave %+v, %v", line, got, err)
		}
	})
}

func TestJSONAsPeopleTypeIt(t *testing.T) {
	got, err := new(jsonParser).parse(place{}, []byte(` {"value": {"id": 1.50, "base64": "x"}, "key": 7, "timestamp": 1500, "headers": {"b": "1", "a": null}}`))
	want := &kgo.Record{
		Key: []byte("7"), Value: []byte(`{"id": 1.50, "base64": "x"}`), Timestamp: time.UnixMilli(1500), Partition: anyPartition,
		Headers: []kgo.RecordHeader{{Key: "b", Value: []byte("1")}, {Key: "a"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, typed := range []string{"1970-01-01 00:00:01.5Z", "1970-01-01T01:00:01.5+0100"} {
		if got, err := new(jsonParser).parse(place{}, []byte(`{"value":"","timestamp":"`+typed+`"}`)); err != nil || got.Timestamp.UnixMilli() != 1500 {
			t.Errorf("%s gave %+v, %v", typed, got, err)
		}
	}
	for line, want := range map[string]string{
		`{"id":1}`:                               `has the field "id"`,
		`{"key":"a"}`:                            `has no "value"`,
		`[{"value":"a"}]`:                        "is not an object",
		`{`:                                      "put each record on one line",
		`{"value":"a"} {"value":"b"}`:            "goes on after byte 13",
		"{\"value\":\"caf\xe9\"}":                "invalid UTF-8",
		`{"value":"a","value":"b"}`:              "duplicate",
		`{"value":{"base64":"!"}}`:               `bad "value"`,
		`{"value":"a","timestamp":"yesterday"}`:  `bad "timestamp"`,
		`{"value":"a","partition":-1}`:           `bad "partition"`,
		`{"value":"a","headers":[{"name":"x"}]}`: `bad "headers"`,
	} {
		if _, err := new(jsonParser).parse(place{"f", 3}, []byte(line)); err == nil || !strings.HasPrefix(err.Error(), "line 3 of f ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", line, err, want)
		}
	}
}

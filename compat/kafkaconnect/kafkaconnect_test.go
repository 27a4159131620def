package kafkaconnect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestThePageHasTheBlocksThatTheCheckFollows(t *testing.T) {
	p, err := readPage("../../" + pagePath)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(p.prepare, "quorlog ") || !strings.HasPrefix(p.properties, "clusters") || !strings.HasPrefix(p.lag, "quorlog ") {
		t.Errorf("got %+v", p)
	}
}

func TestReplayRefusesARepeatOrAGap(t *testing.T) {
	version := func(n int) string { return fmt.Sprintf(`{"id":1,"version":%d}`, n) }
	event := func(before, after string) string { return `{"before":` + before + `,"after":` + after + `}` }
	insert, update, remove := event("null", version(1)), event(version(1), version(2)), event(version(2), "null")
	for name, test := range map[string]struct {
		events []string
		ok     bool
	}{
		"each once":                 {[]string{insert, update, remove}, true},
		"an insert again":           {[]string{insert, insert, update, remove}, false},
		"an update again":           {[]string{insert, update, update, remove}, false},
		"a delete again":            {[]string{insert, update, remove, remove}, false},
		"the row's whole life more": {[]string{insert, update, remove, insert, update, remove}, false},
		"no update":                 {[]string{insert, remove}, false},
		"no delete":                 {[]string{insert, update}, false},
	} {
		r := newReplay()
		refused := slices.ContainsFunc(test.events, func(e string) bool { return r.apply([]byte(e)) != nil })
		if ok := !refused && r.matches(nil) == nil; ok != test.ok {
			t.Errorf("%s: accepted is %t", name, ok)
		}
	}
}

func TestACopyMayDifferOnlyInItsOffsets(t *testing.T) {
	original := kgo.Record{Key: []byte{}, Value: make([]byte, 100), Headers: []kgo.RecordHeader{{Key: "h"}}}
	for name, change := range map[string]func(*kgo.Record){
		"offset":    func(r *kgo.Record) { r.Offset++ },
		"partition": func(r *kgo.Record) { r.Partition++ },
		"time":      func(r *kgo.Record) { r.Timestamp = r.Timestamp.Add(time.Millisecond) },
		"key":       func(r *kgo.Record) { r.Key = nil },
		"value":     func(r *kgo.Record) { r.Value = make([]byte, 101) },
		"header":    func(r *kgo.Record) { r.Headers = []kgo.RecordHeader{{Key: "h", Value: []byte{}}} },
	} {
		copied := original
		change(&copied)
		err := sameItems("record", describeRecords([]*kgo.Record{&copied}, false), describeRecords([]*kgo.Record{&original}, false))
		if (err == nil) != (name == "offset") {
			t.Errorf("another %s: got %v", name, err)
		}
	}
}

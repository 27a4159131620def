package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/quorlog/quorlog/broker"
)

func TestConsumeSelectsRecords(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 3})
	u.run("consume t").prints("")
	u.pipe("a\nb\nc\nd\n", "produce t").succeeds()
	u.pipe("z\n", "produce t -p 2").succeeds()
	for flags, want := range map[string]string{
		"-p 0":              "a\nb\nc\nd\n",
		"-p 1":              "",
		"-p 0 --count 2":    "a\nb\n",
		"--offset 2":        "c\nd\n",
		"-o 1 -n 1":         "b\n",
		"-p 0 --offset -1":  "d\n",
		"-p 2 --offset -10": "z\n",
		"--offset 4":        "",
		"--offset end":      "",
	} {
		u.run("consume t " + flags).prints(want)
	}
	all := strings.Fields(u.run("consume t").succeeds().stdout)
	if slices.Sort(all); strings.Join(all, "") != "abcdz" {
		t.Errorf("got %q", all)
	}
	u.run("consume t --offset 5").fails("past the end", "offset 4")
	u.run("consume t -p 3").fails("no partition 3")
	u.run("consume typo").fails(`topic "typo" does not exist`)
}

func TestFollowPrintsRecordsAsTheyComeUntilInterrupted(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	ctx, interrupt := context.WithCancel(t.Context())
	r, w := io.Pipe()
	status := make(chan int)
	go func() {
		s := run(ctx, u.args("consume t --follow"), nil, w, w)
		w.Close()
		status <- s
	}()
	lines := bufio.NewReader(r)
	for _, want := range []string{"one\n", "two\n"} {
		u.pipe(want, "produce t").succeeds()
		if got, _ := lines.ReadString('\n'); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	interrupt()
	if rest, _ := io.ReadAll(lines); <-status != 0 || len(rest) > 0 {
		t.Errorf("did not end cleanly: %q", rest)
	}
}

func printed(t interface{ Fatal(...any) }, r *kgo.Record, format string) string {
	var terminal bytes.Buffer
	p := newRecordPrinter(&terminal, []byte("\t"), format)
	p.escape = true
	p.print(r)
	if err := p.flush(); err != nil {
		t.Fatal(err)
	}
	return terminal.String()
}

func TestRecordFormats(t *testing.T) {
	r := &kgo.Record{
		Partition: 1, Offset: 7, Timestamp: time.UnixMilli(1500), Key: []byte("é\x1b[2J"), Value: []byte("\xff\r\n\u009b\u202e"),
		Headers: []kgo.RecordHeader{{Key: "h"}},
	}
	if got, want := printed(t, r, formatLines), `é\u001b[2J`+"\t"+`\xff\r\n\u009b\u202e`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	want := `{"partition":1,"offset":7,"timestamp":"1970-01-01T00:00:01.5Z","key":"é\u001b[2J",` +
		`"value":{"base64":"/w0KwpvigK4="},"headers":[{"key":"h","value":null}]}` + "\n"
	if got := printed(t, r, formatJSON); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRecordsNeverCommandATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune(`\"é`), unicode.C, unicode.Z)).Draw(t, "value")
		r := &kgo.Record{Key: rapid.SliceOf(rapid.Byte()).Draw(t, "key"), Value: []byte(value)}
		for _, format := range valueChoices["FORMAT"] {
			line := strings.TrimSuffix(printed(t, r, format), "\n")
			if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
				t.Fatalf("printed %q", line)
			}
		}
		var decoded struct{ Value string }
		if err := json.Unmarshal([]byte(printed(t, r, formatJSON)), &decoded); err != nil || decoded.Value != value {
			t.Fatalf("the JSON holds %q, %v", decoded.Value, err)
		}
	})
}

func TestConsumeWaitsForALeaderUntilItsTimeout(t *testing.T) {
	u := newUser(t, 3)
	u.run("topic create t --partitions 3 --replicas 1").succeeds()
	for _, partition := range []string{"0", "1", "2"} {
		u.pipe("a\n", "produce t", "-p", partition).succeeds()
	}
	if err := u.cluster.Stop(3); err != nil {
		t.Fatal(err)
	}
	patient := make(chan outcome, 1)
	go func() { patient <- u.run("consume t") }()
	began := time.Now()
	u.run("consume t --timeout 1s").fails("majority")
	if waited := time.Since(began); waited < time.Second {
		t.Errorf("gave up after %v", waited)
	}
	if err := u.cluster.Restart(3); err != nil {
		t.Fatal(err)
	}
	(<-patient).prints("a\na\na\n")
}

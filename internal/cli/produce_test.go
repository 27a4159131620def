package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/quorlog/quorlog/broker"
)

const maxLineBytes = defaultBatchBytes - batchFramingBytes

func numberedLines(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintln(&lines, "line", i, strings.Repeat("x", i%100))
	}
	return lines.String()
}

func TestFileRoundTripsThroughATopicWithSeveralPartitions(t *testing.T) {
	u := newUser(t, 3, broker.Topic{Name: "t", Partitions: 4})
	file := "\n\x00\xff\x1b[2J\n\n naïve\t \r\n" + numberedLines(30_000) + strings.Repeat("y", maxLineBytes) + "\n"
	u.run("produce t --exact", writeFile(t, file)).prints("wrote 30005 records to t\n")
	u.run("consume t").prints(file)
}

func TestEveryCodecRoundTrips(t *testing.T) {
	u := newUser(t, 1)
	for codec := range codecs {
		u.pipe(numberedLines(100), "produce", codec, "--compression", codec).succeeds().notes("created topic " + codec)
		u.run("consume", codec).prints(numberedLines(100))
	}
}

func TestFilesAreWrittenInTurn(t *testing.T) {
	u := newUser(t, 1)
	u.pipe("two", "produce t --json", writeFile(t, "one"), "-", writeFile(t, ""), writeFile(t, "three\n")).
		prints(`{"records":3,"topic":"t"}` + "\n")
	u.run("produce t", writeFile(t, "never\n"), "missing.txt").fails("cannot read missing.txt")
	u.run("consume t").prints("one\ntwo\nthree\n")
}

func TestKeysChooseThePartitionAsInJava(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 4})
	// Java's murmur2 is -790332482 for "foobar" and 479470107 for "abc".
	u.pipe("foobar\t1\nabc\t2\nfoobar\t3\t4\n", `produce t -k \t`).succeeds()
	u.pipe(" \nabc=5\n\n", "produce t -k = --partition 2").prints("wrote 1 record to t\n")
	u.run("consume t -p 2 -k :").prints("foobar:1\nfoobar:3\t4\nabc:5\n")
	u.run("consume t -p 3").prints("2\n")
	u.pipe("x\n", "produce t --partition 4").fails("no partition 4: it has 4")
}

func TestBadLineIsNamedAndOnlyTheLinesBeforeItAreWritten(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	for _, excess := range []int{1, maxLineBytes} {
		path := writeFile(t, "a\n"+strings.Repeat("x", maxLineBytes+excess)+"\nnever\n")
		u.run("produce t", path).fails("line 2 of "+path+" is longer", "wrote 1 record before")
	}
	u.pipe("k=b\nno key\nk=never\n", "produce t -k =").fails(`line 2 of standard input has no "="`)
	broken := io.MultiReader(strings.NewReader("c\nhalf a li"), iotest.ErrReader(errors.New("bad sector")))
	invoke(t.Context(), t, broken, u.args("produce t")...).fails("reading line 2 of standard input: bad sector")
	u.run("consume t").prints("a\na\nb\nc\n")
}

func TestWindowsTextIsKeptExactlyOrDecoded(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "exact", Partitions: 1}, broker.Topic{Name: "text", Partitions: 1})
	const bom, crlf, utf16 = "\ufeffé\nb\n", "é\r\nb\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00"
	u.run("produce exact --exact", writeFile(t, bom), writeFile(t, crlf)).succeeds()
	u.run("consume exact").prints(bom + crlf)

	u.pipe(bom, "produce text").succeeds().notes("byte-order mark", "--exact")
	u.pipe(crlf, "produce text").succeeds().notes("carriage return", "--exact")
	u.pipe(utf16, "produce text").succeeds()
	u.run("consume text").prints(strings.Repeat("é\nb\n", 3))
}

func TestRecordsMayBeAsLongAsTheirTopicAllows(t *testing.T) {
	limited := func(name, bytes string) broker.Topic {
		return broker.Topic{Name: name, Partitions: 1, Configs: map[string]string{"max.message.bytes": bytes}}
	}
	u := newUser(t, 1, limited("large", "3000000"), limited("small", "1000"), limited("unlimited", "2147483647"))
	u.pipe("a\n", "produce unlimited").succeeds()
	long := strings.Repeat("x", 3_000_000-batchFramingBytes) + "\n"
	u.pipe(long, "produce large").succeeds()
	u.run("consume large").prints(long)
	u.pipe(numberedLines(200), "produce small").succeeds()
	u.pipe(long, "produce small").fails("line 1 of standard input is longer than the 904 bytes", "max.message.bytes")
	u.pipe(long, "produce small --format raw").fails("standard input is longer")
	u.run("consume small").prints(numberedLines(200))
}

func TestRawFileIsOneRecordWithTheKeyAndHeadersGiven(t *testing.T) {
	u := newUser(t, 1)
	const binary = "\xff\xfe\x00\r\n\n\x1b"
	u.run("produce t --format raw --key k -H a=1=2 -H a=", writeFile(t, binary)).prints("wrote 1 record to t\n")
	u.run("consume t --format raw").prints(binary)
	want := `"key":"k","value":{"base64":"//4ADQoKGw=="},"headers":[{"key":"a","value":"1=2"},{"key":"a","value":""}]}` + "\n"
	if got := u.run("consume t --format json").succeeds().stdout; !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestJSONIsCopiedExactlyOrToThePartitionsThatThereAre(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "four", Partitions: 4}, broker.Topic{Name: "two", Partitions: 2})
	const records = `{"partition":3,"offset":0,"timestamp":"2020-01-01T10:00:00.5Z","key":"foobar","value":null}
{"partition":3,"offset":1,"timestamp":"1999-01-01T00:00:00Z","key":"","value":"a\r\n","headers":[{"key":"","value":null}]}
{"partition":3,"offset":2,"timestamp":"2020-01-01T10:00:00Z","key":null,"value":{"base64":"/w=="}}
`
	u.pipe("\ufeff"+strings.ReplaceAll(records, "\n", "\r\n\r\n"), "produce four --format json").prints("wrote 3 records to four\n")
	u.run("consume four --json").prints(records)
	u.pipe(records, "produce new --format json").succeeds()
	u.run("consume new --json").prints(strings.ReplaceAll(records, `"partition":3`, `"partition":0`))
	u.pipe(records, "produce two --format json").fails("line 1 of standard input is for partition 3", "--by-key")
	u.pipe(records, "produce two --format json --by-key").prints("wrote 3 records to two\n")
	u.pipe(records, "produce two").succeeds().notes("--format json")
}

// producing starts a produce whose input stays open, and waits for its first
// line to be stored.
func (u user) producing(ctx context.Context, command string) (stdin io.Writer, result <-chan outcome) {
	r, w := io.Pipe()
	u.t.Cleanup(func() { w.Close() })
	done := make(chan outcome, 1)
	go func() { done <- invoke(ctx, u.t, r, u.args(command)...) }()
	fmt.Fprintln(w, "1") // shorter than a byte-order mark
	u.run("consume t --follow --count 1").prints("1\n")
	return w, done
}

func TestProduceFailsWithoutAMajorityThoughItsInputStaysOpen(t *testing.T) {
	u := newUser(t, 3, broker.Topic{Name: "t", Partitions: 1})
	stdin, result := u.producing(t.Context(), "produce t --timeout 2s")
	for _, id := range []int{1, 2} {
		if err := u.cluster.Stop(id); err != nil {
			t.Fatal(err)
		}
	}
	fmt.Fprintln(stdin, "second")
	(<-result).fails("majority", "of standard input on they may or may not be stored")
}

func TestInterruptedProduceSaysHowFarItGot(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	ctx, interrupt := context.WithCancel(t.Context())
	_, result := u.producing(ctx, "produce t")
	interrupt()
	(<-result).fails("interrupted; wrote 1 record")
}

func TestARecordThatTheTopicRefusesIsExplained(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "prices", Configs: map[string]string{"cleanup.policy": "compact,delete"}})
	u.pipe(`{"key":"","value":"1"}`+"\n"+`{"value":"2"}`, "produce prices --format json").fails("line 2 of standard input has no key", "--key-separator", "wrote 1 record before")
	u.pipe(`{"key":"a","value":"3","timestamp":"2200-01-01T00:00:00Z"}`, "produce prices --format json").fails("message.timestamp.after.max.ms")
	u.run("consume prices").prints("1\n")
}

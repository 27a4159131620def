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
	u.run("produce t", writeFile(t, file)).prints("wrote 30005 records to t\n")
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
	u.pipe("abc=5\n", "produce t -k = --partition 2").succeeds()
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
	u.pipe(bom, "produce exact").succeeds().notes("byte-order mark", "--text")
	u.pipe(crlf, "produce exact").succeeds().notes("carriage return", "--text")
	u.pipe(utf16, "produce exact").fails("UTF-16", "--text")
	u.run("consume exact").prints(bom + crlf)

	u.run("produce text --text", writeFile(t, bom), writeFile(t, crlf), writeFile(t, utf16)).succeeds()
	u.run("consume text").prints(strings.Repeat("é\nb\n", 3))
}

// producing starts a produce whose input stays open, and waits for its first
// line to be stored.
func (u user) producing(ctx context.Context, command string) (stdin io.Writer, result <-chan outcome) {
	r, w := io.Pipe()
	u.t.Cleanup(func() { w.Close() })
	done := make(chan outcome, 1)
	go func() { done <- invoke(ctx, u.t, r, u.args(command)...) }()
	fmt.Fprintln(w, "first")
	u.run("consume t --follow --count 1").prints("first\n")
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

package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestPortableLines(t *testing.T) {
	full := strings.Repeat("x", maxLineBytes)
	for text, want := range map[string]string{
		"":                 "",
		"a\n\n\nb":         "a\nb\n",
		"a\r\n\r\n\xff\n":  "a\r\n\r\n\xff\n",
		full + "\n":        full + "\n",
		full + "yz\nend\n": full + "\nyz\nend\n",
	} {
		if got := string(portableLines([]byte(text))); got != want {
			t.Errorf("%.20q: got %.20q (%d bytes), want %.20q (%d bytes)", text, got, len(got), want, len(want))
		}
	}
}

func TestSameLinesNamesTheFirstDifference(t *testing.T) {
	const written = "one\ntwo\n"
	if err := sameLines([]byte(written), []byte(written)); err != nil {
		t.Error(err)
	}
	for got, want := range map[string]string{
		"one\ntwx\n":      `wrote 2 lines and read 2; line 2 was "two" and came back as "twx"`,
		"one\n":           `wrote 2 lines and read 1; line 2 was "two" and came back as ""`,
		"one\ntwo\ntwo\n": `wrote 2 lines and read 3; line 3 was "" and came back as "two"`,
	} {
		if err := sameLines([]byte(written), []byte(got)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", got, err, want)
		}
	}
}

func TestStoredBatchesMustBeCompressedWithTheCodec(t *testing.T) {
	const none, gzip, lz4 = 0, 1, 3
	batch := func(codec uint8, plain, stored int) kgo.FetchBatchMetrics {
		return kgo.FetchBatchMetrics{CompressionType: codec, UncompressedBytes: plain, CompressedBytes: stored}
	}
	for name, test := range map[string]struct {
		batches []kgo.FetchBatchMetrics
		ok      bool
	}{
		"compressed":       {[]kgo.FetchBatchMetrics{batch(lz4, 1000, 300)}, true},
		"a tiny plain one": {[]kgo.FetchBatchMetrics{batch(none, 20, 20), batch(lz4, 1000, 300)}, true},
		"half plain":       {[]kgo.FetchBatchMetrics{batch(none, 1000, 1000), batch(lz4, 1000, 300)}, false},
		"another codec":    {[]kgo.FetchBatchMetrics{batch(gzip, 1000, 300)}, false},
		"no smaller":       {[]kgo.FetchBatchMetrics{batch(lz4, 1000, 1010)}, false},
		"no batches":       {nil, false},
	} {
		var stored storedBatches
		for _, b := range test.batches {
			stored.OnFetchBatchRead(kgo.BrokerMetadata{}, "t", 0, b)
		}
		if err := stored.compressedWith("lz4"); (err == nil) != test.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTranscriptMatchesLinesInAnyOrder(t *testing.T) {
	for _, test := range []struct {
		want, output string
		ok           bool
	}{
		{"a  1\nb *", "\nb\t2 \n a 1\n", true},
		{"a ...", "a b c", true},
		{"a\n...", "b\na", true},
		{"a *", "a b c", false},
		{"a.c", "abc", false},
		{"a\na", "a", false},
		{"a", "a\nb", false},
		{"a\n...", "a\nexit 1", false},
		{"", "a", false},
	} {
		exchanges, err := parseTranscript("# Comment\n$ Tool --flag\n" + test.want)
		if err != nil {
			t.Fatal(err)
		}
		if err := exchanges[0].check(test.output); (err == nil) != test.ok {
			t.Errorf("%q against %q: got %v", test.output, test.want, err)
		}
	}
}

func TestChooseRefusesANameThatWouldRunNothing(t *testing.T) {
	chosen, err := choose("group,roundtrip", "sarama, kcat")
	if err != nil || len(chosen) != 2 || len(chosen[1].clients) != 1 || chosen[1].clients[0] != "sarama" {
		t.Errorf("got %v, %v", chosen, err)
	}
	for _, lists := range [][2]string{{"grop", ""}, {"group", "kcat"}, {"", "java,jav"}} {
		if _, err := choose(lists[0], lists[1]); err == nil {
			t.Errorf("%q was accepted", lists)
		}
	}
}

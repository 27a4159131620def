package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/quorlog/quorlog/internal/batch"
)

const (
	// A batch of one record takes at most this much beside its keys and values, and so much more for each header.
	batchFramingBytes  = 96
	headerFramingBytes = 10
	// jsonExpansion is how many bytes JSON may take for one, as in \u0000.
	jsonExpansion = 6
)

// A place is a line of a file, or with line 0 all of it.
type place struct {
	file string
	line int64
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("line %d of %s", p.line, p.file)
}

// A recordReader turns files into records. Their partition is anyPartition unless the file gives one.
type recordReader struct {
	stdin     io.Reader
	format    string
	separator []byte // nil if lines have no key
	exact     bool
	// maxBatchBytes is the topic's limit.
	maxBatchBytes int
	// remark is told of what the user may not have meant.
	remark func(at place, what string)
}

// checkFiles finds a mistyped name before the files ahead of it are written.
func checkFiles(names []string) error {
	for _, name := range names {
		if name == "-" {
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return fmt.Errorf("cannot read %s (%w): name a file, or pipe the records in", name, errors.Unwrap(err))
		}
		if info.IsDir() {
			return fmt.Errorf("%s is a directory: name the files in it", name)
		}
	}
	return nil
}

// read calls emit for each record of a file, or of standard input for "-". The record is emit's to keep.
func (r *recordReader) read(name string, emit func(place, *kgo.Record) error) error {
	at, in := place{file: "standard input"}, r.stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		at.file, in = name, file
	}
	if r.format != formatRaw {
		return r.readLines(at, in, emit)
	}
	value, err := io.ReadAll(io.LimitReader(in, int64(r.maxBatchBytes)+1))
	if err != nil {
		return fmt.Errorf("reading %v: %w", at, err)
	}
	return emit(at, &kgo.Record{Value: value, Partition: anyPartition})
}

func (r *recordReader) readLines(at place, in io.Reader, emit func(place, *kgo.Record) error) error {
	if !r.exact {
		in = r.decode(at, in)
	}
	parse, maxLineBytes := r.parseLine, r.maxBatchBytes
	if r.format == formatJSON {
		parse, maxLineBytes = new(jsonParser).parse, jsonExpansion*maxLineBytes
	}
	lines := bufio.NewScanner(in)
	lines.Split(scanExactLines)
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	// After a failed read, Scan would hand over half a line as the last.
	for at.line = 1; lines.Scan() && lines.Err() == nil; at.line++ {
		record, err := parse(at, lines.Bytes())
		if record != nil {
			err = emit(at, record)
		}
		if err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return tooLong(at, r.maxBatchBytes)
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading %v: %w", at, err)
	}
	return nil
}

// decode obeys a byte-order mark. The decoder waits for three bytes, which would
// hold up a short first line from a pipe, so it gets only what may begin with one.
func (r *recordReader) decode(at place, in io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(in, 64<<10)
	first, err := buffered.Peek(1)
	if err != nil {
		return failedReader{err}
	}
	if first[0] < 0xef {
		return buffered
	}
	if mark, _ := buffered.Peek(3); r.format == formatLines && startsWithMark(mark) {
		r.remark(at, "starts with a byte-order mark, so it is read as text and written as UTF-8; --exact keeps every byte")
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

func startsWithMark(b []byte) bool {
	return bytes.HasPrefix(b, []byte("\ufeff")) || bytes.HasPrefix(b, []byte("\xff\xfe")) || bytes.HasPrefix(b, []byte("\xfe\xff"))
}

// A failedReader repeats an error that Peek has taken, since a terminal reports its end only once.
type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

func (r *recordReader) parseLine(at place, line []byte) (*kgo.Record, error) {
	if at.line == 1 && bytes.HasPrefix(line, []byte(`{"partition":`)) && bytes.Contains(line, []byte(`,"offset":`)) {
		r.remark(at, "looks like the output of 'consume --json', but is written as it stands; --format json reads the records in it")
	}
	if at.line == 1 && !r.exact && bytes.Contains(bytes.TrimSuffix(line, []byte("\r")), []byte("\r")) {
		r.remark(at, "has a carriage return inside it, which ends no line: if it should, convert the file with tr '\\r' '\\n'")
	}
	if text, found := bytes.CutSuffix(line, []byte("\r")); found && !r.exact {
		line = text
		r.remark(at, "ends in a carriage return, which is left out of every record; --exact keeps every byte")
	}
	record := &kgo.Record{Value: bytes.Clone(line), Partition: anyPartition}
	if r.separator == nil {
		return record, nil
	}
	switch key, value, found := bytes.Cut(record.Value, r.separator); {
	case found:
		record.Key, record.Value = key, value
	case len(bytes.TrimSpace(line)) > 0:
		return nil, fmt.Errorf("%v has no %q after a key: correct the line or --key-separator", at, r.separator)
	case !r.exact: // a blank line among keyed ones is no record
		return nil, nil
	}
	return record, nil
}

// batchBytes returns the most that a batch of just this record takes.
func batchBytes(r *kgo.Record) int {
	size := batchFramingBytes + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFramingBytes + len(h.Key) + len(h.Value)
	}
	return size
}

func tooLong(at place, maxBatchBytes int) error {
	remedy := "split it"
	if maxBatchBytes < batch.MaxBytes {
		remedy += ", or raise the limit with 'quorlog topic alter TOPIC -c max.message.bytes=N'"
	}
	return fmt.Errorf("%v is longer than the %d bytes that a record of this topic may be: %s", at, max(maxBatchBytes-batchFramingBytes, 0), remedy)
}

// scanExactLines is bufio.ScanLines, but keeps a carriage return.
func scanExactLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// parseSeparator reads --key-separator, in which \t is a tab.
func parseSeparator(flag string) ([]byte, error) {
	if flag == "" {
		return nil, nil
	}
	separator, err := strconv.Unquote(`"` + strings.ReplaceAll(flag, `"`, `\"`) + `"`)
	if err != nil || strings.Contains(separator, "\n") {
		return nil, errors.New(`--key-separator must fit within a line; write a tab as \t and a backslash as \\`)
	}
	return []byte(separator), nil
}

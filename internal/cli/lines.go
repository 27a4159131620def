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

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLineBytes leaves room for a record's framing in Kafka's 1 MiB batch.
const maxLineBytes = 1_000_000

// A place is a line of a file.
type place struct {
	file string
	line int64
}

func (p place) String() string { return fmt.Sprintf("line %d of %s", p.line, p.file) }

// A lineReader turns files into keys and values.
type lineReader struct {
	stdin     io.Reader
	separator []byte // nil if lines have no key
	decode    bool
	// kept is told of a byte-order mark or carriage return that stays in a record.
	kept func(at place, what string)
}

// checkFiles finds a mistyped name before the files ahead of it are written.
func checkFiles(names []string) error {
	for _, name := range names {
		if name == "-" {
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
		}
		if info.IsDir() {
			return fmt.Errorf("%s is a directory: name the files in it", name)
		}
	}
	return nil
}

// read calls emit for each line of a file, or of standard input for "-". The
// key and value are emit's to keep.
func (r *lineReader) read(name string, emit func(at place, key, value []byte) error) error {
	at, in := place{file: "standard input"}, r.stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		at.file, in = name, file
	}
	split := scanExactLines
	if r.decode {
		in, split = transform.NewReader(in, unicode.BOMOverride(transform.Nop)), bufio.ScanLines
	}
	lines := bufio.NewScanner(in)
	lines.Split(split)
	lines.Buffer(make([]byte, 64<<10), maxLineBytes+len("\r\n"))
	// After a failed read, Scan would hand over half a line as the last.
	for at.line = 1; lines.Scan() && lines.Err() == nil; at.line++ {
		key, value, err := r.parse(at, bytes.Clone(lines.Bytes()))
		if err == nil {
			err = emit(at, key, value)
		}
		if err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return tooLong(at)
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading %v: %w", at, err)
	}
	return nil
}

func (r *lineReader) parse(at place, line []byte) (key, value []byte, err error) {
	startsWith := func(mark string) bool { return at.line == 1 && bytes.HasPrefix(line, []byte(mark)) }
	switch {
	case len(line) > maxLineBytes:
		return nil, nil, tooLong(at)
	case r.decode:
	case startsWith("\xff\xfe"), startsWith("\xfe\xff"):
		// Splitting at the byte 0x0A would cut its characters in half.
		return nil, nil, fmt.Errorf("%s is UTF-16 text: add --text to write it as UTF-8", at.file)
	case startsWith("\ufeff"):
		r.kept(at, "starts with a byte-order mark")
	case bytes.HasSuffix(line, []byte("\r")):
		r.kept(at, "ends in a carriage return")
	}
	if r.separator == nil || len(line) == 0 {
		return nil, line, nil
	}
	key, value, found := bytes.Cut(line, r.separator)
	if !found {
		return nil, nil, fmt.Errorf("%v has no %q after a key: correct the line or --key-separator", at, r.separator)
	}
	return key, value, nil
}

func tooLong(at place) error {
	return fmt.Errorf("%v is longer than the %d bytes that a record may be: split it", at, maxLineBytes)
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

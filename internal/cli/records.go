package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The ways in which records stand in a file.
const (
	formatLines = "lines"
	formatJSON  = "json"
	formatRaw   = "raw"
)

func checkFormat(format string, separator []byte) error {
	if formats := valueChoices["FORMAT"]; !slices.Contains(formats, format) {
		return fmt.Errorf("--format: %q is not %s", format, either(formats))
	}
	if separator != nil && format != formatLines {
		return fmt.Errorf("--key-separator is for lines: leave it out with --format %s", format)
	}
	return nil
}

// A recordPrinter prints records in one of the formats.
type recordPrinter struct {
	out       *bufio.Writer
	separator []byte // nil to leave keys out
	format    string
	escape    bool
	line      []byte
}

func newRecordPrinter(w io.Writer, separator []byte, format string) *recordPrinter {
	return &recordPrinter{out: bufio.NewWriterSize(w, 64<<10), separator: separator, format: format, escape: isTerminal(w)}
}

// print leaves any error for flush to return.
func (p *recordPrinter) print(r *kgo.Record) {
	line := p.line[:0]
	switch {
	case p.format == formatJSON:
		line = appendJSONRecord(line, r)
	case p.separator != nil && r.Key != nil:
		line = p.append(append(p.append(line, r.Key), p.separator...), r.Value)
	default:
		line = p.append(line, r.Value)
	}
	if p.format != formatRaw {
		line = append(line, '\n')
	}
	p.line = line
	_, _ = p.out.Write(line)
}

func (p *recordPrinter) append(line, data []byte) []byte {
	if p.escape {
		return appendPrintable(line, data)
	}
	return append(line, data...)
}

func (p *recordPrinter) flush() error { return p.out.Flush() }

package cli

import (
	"bufio"
	"cmp"
	"io"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A recordPrinter prints records, one on each line.
type recordPrinter struct {
	out       *bufio.Writer
	separator []byte // nil to leave keys out
	asJSON    bool
	escape    bool
	err       error
}

func newRecordPrinter(w io.Writer, separator []byte, asJSON bool) *recordPrinter {
	return &recordPrinter{out: bufio.NewWriterSize(w, 64<<10), separator: separator, asJSON: asJSON, escape: isTerminal(w)}
}

// print leaves any error for flush to return.
func (p *recordPrinter) print(r *kgo.Record) {
	if p.asJSON {
		p.err = cmp.Or(p.err, printJSON(p.out, newJSONRecord(r)))
		return
	}
	line := p.out.AvailableBuffer()
	if p.separator != nil && r.Key != nil {
		line = append(p.append(line, r.Key), p.separator...)
	}
	_, _ = p.out.Write(append(p.append(line, r.Value), '\n'))
}

func (p *recordPrinter) append(line, data []byte) []byte {
	if p.escape {
		return appendPrintable(line, data)
	}
	return append(line, data...)
}

func (p *recordPrinter) flush() error { return cmp.Or(p.err, p.out.Flush()) }

type jsonRecord struct {
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Timestamp string       `json:"timestamp"`
	Key       any          `json:"key"`
	Value     any          `json:"value"`
	Headers   []jsonHeader `json:"headers,omitempty"`
}

type jsonHeader struct {
	Key   any `json:"key"`
	Value any `json:"value"`
}

func newJSONRecord(r *kgo.Record) jsonRecord {
	record := jsonRecord{
		Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UTC().Format(time.RFC3339Nano),
		Key: jsonBytes(r.Key), Value: jsonBytes(r.Value),
	}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, jsonHeader{jsonBytes([]byte(h.Key)), jsonBytes(h.Value)})
	}
	return record
}

// jsonBytes is null, a string or, since a JSON string cannot hold other bytes
// than UTF-8, an object with the bytes in base64.
func jsonBytes(b []byte) any {
	switch {
	case b == nil:
		return nil
	case utf8.Valid(b):
		return string(b)
	}
	return map[string][]byte{"base64": b}
}

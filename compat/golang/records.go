package golang

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// FormatRecords returns a word for each record, as ../driver.go defines it.
func FormatRecords(records []*kgo.Record) []string {
	field := func(data []byte) string {
		if data == nil {
			return "-"
		}
		return hex.EncodeToString(data)
	}
	words := make([]string, len(records))
	for i, r := range records {
		words[i] = fmt.Sprintf("%d,%s,%s", r.Timestamp.UnixMilli(), field(r.Key), field(r.Value))
		for _, header := range r.Headers {
			words[i] += "," + header.Key + "," + field(header.Value)
		}
	}
	return words
}

func parseRecords(words []string) (records []*kgo.Record, faults error) {
	field := func(text string) []byte {
		if text == "-" {
			return nil
		}
		data, err := hex.AppendDecode([]byte{}, []byte(text))
		faults = errors.Join(faults, err)
		return data
	}
	for _, word := range words {
		fields := strings.Split(word, ",")
		milliseconds, err := strconv.ParseInt(fields[0], 10, 64)
		if err != nil || len(fields) < 3 || len(fields)%2 == 0 {
			return nil, fmt.Errorf("%q is not a record", word)
		}
		r := &kgo.Record{Timestamp: time.UnixMilli(milliseconds), Key: field(fields[1]), Value: field(fields[2])}
		for i := 3; i < len(fields); i += 2 {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: fields[i], Value: field(fields[i+1])})
		}
		records = append(records, r)
	}
	return records, faults
}

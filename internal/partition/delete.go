package partition

import "github.com/twmb/franz-go/pkg/kerr"

// DeleteBefore answers Kafka's DeleteRecords. An offset of -1 means the end.
func (p *Partition) DeleteBefore(_ Offset, done func(start Offset, err *kerr.Error)) {
	done(-1, kerr.UnsupportedVersion)
}

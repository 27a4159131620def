package partition

import "github.com/quorlog/quorlog/internal/batch"

// NewestTimestamp returns the greatest timestamp of any record, or NoTimestamp.
func (p *Partition) NewestTimestamp() int64 { return p.newest }

// FindTime calls done with the first batch that has a record at or after timestamp, or with nil.
func (p *Partition) FindTime(timestamp int64, done func(batch.Batch, error)) {
	p.OffsetAt(timestamp, func(found Found, err error) {
		if found == notFound {
			done(nil, err)
			return
		}
		p.Fetch(Offset(found.Offset), 0, true, func(batches [][]byte, err error) {
			if err != nil {
				done(nil, err)
			} else {
				done(batches[0], nil)
			}
		})
	})
}

package service

import (
	"time"

	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// catchUpShare is what consumers of old records may read, for each byte
	// that is written, while the disk holds writers back.
	catchUpShare = 1.0 / 8
	// maxCatchUpDebt keeps consumers that will not rest from running up a debt for the others.
	maxCatchUpDebt = 2 * time.Second
	// catchUpGain is how many times as fast as a partition grows its consumer may always read.
	catchUpGain = 2
)

// catchUpPace shares a strained disk between the writers and all consumers that are catching up.
type catchUpPace struct{ paidAt raft.Time }

// charge returns how long a consumer should rest after it has read some bytes.
func (p *catchUpPace) charge(now raft.Time, bytes int, writtenPerSecond float64) time.Duration {
	if bytes == 0 || writtenPerSecond == 0 {
		return 0
	}
	cost := min(float64(bytes)/(catchUpShare*writtenPerSecond), maxCatchUpDebt.Seconds())
	p.paidAt = min(max(p.paidAt, now)+time.Duration(cost*float64(time.Second)), now+maxCatchUpDebt)
	return p.paidAt - now
}

// arrears is what a pass has learnt of how far behind its consumer is.
type arrears struct {
	// oldBytes are those that it has read and that are not recent.
	oldBytes int
	// behind counts the partitions with records to read, and growth is the bytes a second that the fastest gains.
	behind int
	growth float64
	// waning is set if it has read records that retention is coming for.
	waning bool
}

// note takes a cursor that has just been read.
func (a *arrears) note(p *partition.Partition, c *cursor) {
	if c.Offset < c.EndOffset {
		a.behind, a.growth = a.behind+1, max(a.growth, p.Growth())
	}
	if len(c.Batches) > 0 && !p.Recent(partition.Offset(c.Offset)) {
		a.oldBytes, a.waning = a.oldBytes+totalBytes(c.Batches), a.waning || p.Waning(c.Batches[0])
	}
}

// affordable shortens a rest after a response of some bytes, so that it never
// costs the consumer records: it still gains on its writers and on retention.
func (a *arrears) affordable(rest time.Duration, bytes int) time.Duration {
	switch {
	case a.waning:
		return 0
	case a.growth == 0:
		return rest
	}
	share := float64(bytes) / float64(a.behind) // they are served in turn
	return time.Duration(min(rest.Seconds(), share/(catchUpGain*a.growth)) * float64(time.Second))
}

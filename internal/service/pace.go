package service

import (
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// catchUpShare is what consumers of old records may read, for each byte
	// that is written, while the disk holds writers back.
	catchUpShare = 1.0 / 8
	// maxCatchUpDebt keeps consumers that will not rest from running up a debt for the others.
	maxCatchUpDebt = 2 * time.Second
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

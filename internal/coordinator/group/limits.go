package group

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// DefaultRetention is Kafka's default for offsets.retention.minutes.
const DefaultRetention = 7 * 24 * time.Hour

// Options are a node's settings for its coordinators. Zero fields take their defaults.
type Options struct {
	// Retention is how long offsets outlive their use.
	Retention time.Duration
	// Session is how long a member of the consumer protocol may be silent.
	Session time.Duration
	// MaxMembers bounds one group, and MaxBytes all that one coordinator holds.
	MaxMembers, MaxBytes int
}

func (o Options) withDefaults() Options {
	o.Retention = cmp.Or(o.Retention, DefaultRetention)
	o.Session = cmp.Or(o.Session, 45*time.Second)
	o.MaxMembers = cmp.Or(o.MaxMembers, 2000)
	o.MaxBytes = cmp.Or(o.MaxBytes, 128<<20)
	return o
}

const (
	maxIDBytes       = 1 << 10
	maxClientIDBytes = 256
	maxPatternBytes  = 16 << 10
	maxProtocols     = 32
	// maxProfileBytes bounds one member's metadata or subscription, and
	// maxRosterBytes a group's, which must fit in one entry.
	maxProfileBytes = 1 << 20
	maxRosterBytes  = 16 << 20
	// maxMetadataBytes is Kafka's default for offset.metadata.max.bytes.
	maxMetadataBytes = 4 << 10

	minSession, maxSession = time.Second, 30 * time.Minute
)

// These estimate the memory of each thing, without its strings.
const (
	groupCostBytes  = 512
	memberCostBytes = 384
	itemCostBytes   = 32
	offsetCostBytes = 96
)

// CheckID refuses a group id that is too long.
func CheckID(id string) *kerr.Error {
	if len(id) > maxIDBytes {
		return kafkaerr.New(kerr.InvalidGroupID, "a group id takes at most %d bytes", maxIDBytes)
	}
	return nil
}

// admit refuses a profile that would take its group or coordinator past a
// limit. It replaces old, which is nil for a newcomer.
func (g *live) admit(p, old *profile) *kerr.Error {
	options, growth := g.coordinator.node.options, p.size()
	if old != nil {
		growth -= old.size()
	}
	switch {
	case len(p.id) > 2*maxIDBytes || len(p.instance) > maxIDBytes:
		return kafkaerr.New(kerr.InvalidRequest, "a member or instance id takes at most %d bytes", maxIDBytes)
	case p.size() > maxProfileBytes || len(p.protocols) > maxProtocols:
		return kafkaerr.New(kerr.InvalidRequest, "a member has at most %d protocols and %d bytes of subscription", maxProtocols, maxProfileBytes)
	case old == nil && len(g.members)+g.newcomers() >= options.MaxMembers:
		return kafkaerr.New(kerr.GroupMaxSizeReached, "a group has at most %d members", options.MaxMembers)
	case growth > 0 && g.profileBytes()+growth > maxRosterBytes:
		return kafkaerr.New(kerr.GroupMaxSizeReached, "a group's subscriptions take at most %d bytes", maxRosterBytes)
	case growth > 0 && g.coordinator.full():
		return kafkaerr.New(kerr.GroupMaxSizeReached, "the coordinator holds its limit of %d bytes: delete groups that are not used", options.MaxBytes)
	}
	return nil
}

// hasRoomFor lets assignments take a coordinator past its limit, so that the
// groups of a full one can still rebalance, but not past twice that.
func (g *live) hasRoomFor(assignments []kmsg.SyncGroupRequestGroupAssignment) bool {
	growth := 0
	for _, a := range assignments {
		growth += len(a.MemberAssignment)
	}
	for _, m := range g.members {
		growth -= len(m.assignment)
	}
	return growth <= 0 || g.coordinator.bytes+growth <= 2*g.coordinator.node.options.MaxBytes
}

// profileBytes is what the profiles would take if the joins that wait were to complete.
func (g *live) profileBytes() (bytes int) {
	for p := range g.candidates {
		bytes += p.size()
	}
	return bytes
}

func (c *Coordinator) full() bool { return c.bytes+c.overlay.joinerBytes >= c.node.options.MaxBytes }

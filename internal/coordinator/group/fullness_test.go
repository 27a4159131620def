package group_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/sim"
	"github.com/quorlog/quorlog/internal/store"
)

const reserveBytes = 2 << 20

// newFullStage has no coordinator yet, and disks that have just begun to refuse records.
func newFullStage(t *testing.T) *stage {
	t.Parallel()
	disks := store.Options{ReserveBytes: reserveBytes, JournalBytes: 256 << 10, SegmentBytes: 128 << 10}
	s := &stage{World: sim.NewWorld(1, sim.Config{Nodes: 3, Store: disks}), t: t}
	s.SetGroupOptions(group.Options{Session: session})
	s.StartAll()
	s.events = s.createTopic("events", 4)
	s.fill(reserveBytes - 1)
	s.coordinator = s.CreateCoordinator(name)
	return s
}

func (s *stage) fill(freeBytes int64) {
	for _, n := range s.Nodes() {
		n.Fill(freeBytes)
	}
	s.RunFor(2 * time.Second)
}

func bulkyCommit(offset int64) *kmsg.OffsetCommitRequest {
	request := commitRequest("", -1, "events", 0, offset)
	request.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4<<10))
	return request
}

func TestGroupsDrainAFullCluster(t *testing.T) {
	s := newFullStage(t)
	for offset := range int64(2 * reserveBytes / (4 << 10)) {
		s.wantCommit(bulkyCommit(offset), nil)
	}
	s.failOver()
	a, b := s.consumer("a"), s.consumer("b")
	s.want("the shares", s.settle(a, b), []int{2, 2})
	s.wantCommit(commitRequest("a", a.MemberEpoch, "events", 1, 7), nil)
	s.wantOffsets("events/0=1023", "events/1=7")
	s.want("whether the disk is still full", s.leader().Engine().Stats().DiskFull, true)
}

func TestGroupsLeaveTheLastOfTheReserve(t *testing.T) {
	s := newFullStage(t)
	member := s.form(joinRequest(""))[0]
	s.wantCommit(commitRequest(member.MemberID, 1, "events", 0, 1), nil)
	s.fill(reserveBytes / 5)
	s.wantCommit(commitRequest(member.MemberID, 1, "events", 0, 2), kerr.CoordinatorNotAvailable)
	s.keepAlive(2*session, nil, member)
	s.wantOffsets("events/0=1")
	s.fill(reserveBytes / 2)
	s.wantCommit(commitRequest(member.MemberID, 1, "events", 0, 3), nil)
}

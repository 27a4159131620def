package group_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// missRecreation makes "events" anew while the coordinator's leader is cut off from the directory's.
func missRecreation(t *testing.T) (s *stage, recreated uuid.UUID) {
	s = newStageOf(t, 5, group.Options{})
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	voters := s.leader().Engine().Directory().Groups[s.coordinator].Voters
	outsider := voters[2]%5 + 1
	s.transfer(engine.DirectoryGroup, outsider)
	s.Cut(outsider, s.leader().ID)
	s.control(controller.Request{Delete: []uuid.UUID{s.events}})
	return s, s.createTopic("events", 4)
}

func TestCommitByNameGoesToTheRecreatedTopic(t *testing.T) {
	s, _ := missRecreation(t)
	s.Heal()
	s.wantCommit(commitRequest("", -1, "events", 0, 7), kerr.CoordinatorNotAvailable)
	s.wantCommit(commitRequest("", -1, "events", 0, 7), nil)
	s.RunFor(time.Second)
	s.wantOffsets("events/0=7")
}

func TestNameIsNotUsedWhileTheControllerIsSlowToConfirmIt(t *testing.T) {
	fetch := kmsg.OffsetFetchRequestGroup{Group: name, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "events", Partitions: []int32{0}}}}
	deletion := &kmsg.OffsetDeleteRequest{Group: name, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "events", Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}}
	s, recreated := missRecreation(t)
	committed, read := send(s, (*group.Node).Commit, commitRequest("", -1, "events", 0, 7)), send(s, (*group.Node).Fetch, fetch)
	readAll, deleted := send(s, (*group.Node).Fetch, kmsg.OffsetFetchRequestGroup{Group: name}), send(s, (*group.Node).DeleteOffsets, deletion)
	s.wantCode("OffsetCommit", committed.get().Topics[0].Partitions[0].ErrorCode, kerr.CoordinatorNotAvailable)
	s.wantCode("OffsetFetch", read.get().ErrorCode, kerr.CoordinatorNotAvailable)
	s.wantCode("OffsetFetch of all", readAll.get().ErrorCode, kerr.CoordinatorNotAvailable)
	s.wantCode("OffsetDelete", deleted.get().ErrorCode, kerr.CoordinatorNotAvailable)

	byID := commitRequest("", -1, "", 0, 7)
	byID.Version, byID.Topics[0].TopicID = 10, s.events
	s.wantCommit(byID, nil)
	byID.Topics[0].TopicID = recreated
	s.wantCommit(byID, kerr.UnknownTopicID)
}

func TestOffsetsGoOnByNameWithoutAController(t *testing.T) {
	s := newStageOf(t, 5, group.Options{})
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	voters := s.leader().Engine().Directory().Groups[s.coordinator].Voters
	for node := range raft.NodeID(5) {
		if node+1 != voters[0] && node+1 != voters[1] {
			s.Node(node + 1).Kill()
		}
	}
	s.RunFor(5 * time.Second)
	s.wantCommit(commitRequest("", -1, "events", 0, 7), nil)
	s.wantOffsets("events/0=7")
}

// The survivor's offsets tell of a directory that is longer than any that is left.
func TestCoordinatorServesAfterARecoveryHasLostItsTopics(t *testing.T) {
	s := newStageOf(t, 5, group.Options{})
	voters := s.leader().Engine().Directory().Groups[s.coordinator].Voters
	outsider, survivor := voters[2]%5+1, voters[1]
	s.transfer(engine.DirectoryGroup, outsider)
	s.Cut(outsider, survivor)
	for i := range 20 {
		s.createTopic(fmt.Sprint("lost-", i), 1)
	}
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	s.RunFor(time.Second)
	s.Recover(survivor)
	s.Node(survivor).Start()
	s.RunFor(3 * time.Second)
	s.wantOffsets("events/0=1")
}

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestCommitsAreReadBackAndALostOneIsNoticed(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, groupTopic))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	members, err := startTeam(broker.ListenAddrs(), "team", 2, 4, classicProtocol)
	if err != nil {
		t.Fatal(err)
	}
	defer members.close()
	committers, err := newCommitters(t.Context(), []*team{members}, 2)
	if err != nil || len(committers) != 4 {
		t.Fatalf("got %d committers, %v; want 4", len(committers), err)
	}
	c := committers[3]
	commitAndVerify := func() error {
		for before := c.acknowledged; c.acknowledged == before; {
			if err := c.run(t.Context(), time.Now(), time.Now().Add(10*time.Millisecond)); err != nil {
				t.Fatal(err)
			}
		}
		return c.verify(t.Context())
	}
	if err := commitAndVerify(); err != nil {
		t.Fatal(err)
	}
	broker.ControlKey(kmsg.OffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetCommitResponse)
		response.Topics = []kmsg.OffsetCommitResponseTopic{{Partitions: make([]kmsg.OffsetCommitResponseTopicPartition, 1)}}
		return response, nil, true
	})
	if err := commitAndVerify(); err == nil || !strings.Contains(err.Error(), "was acknowledged") {
		t.Errorf("got %v for commits that were dropped", err)
	}
}

func TestATeamIsSettledOnlyWithEvenSharesAndOneOwnerEach(t *testing.T) {
	a, b := new(kgo.Client), new(kgo.Client)
	members := &team{partitions: 2, members: []*kgo.Client{a, b}, owners: map[int32]*kgo.Client{}}
	of := func(partitions ...int32) map[string][]int32 { return map[string][]int32{groupTopic: partitions} }
	members.assign(t.Context(), a, of(0, 1))
	if _, err := members.even(); err == nil {
		t.Error("it is even while one member has all")
	}
	members.revoke(t.Context(), a, of(1))
	members.assign(t.Context(), b, of(1))
	if s, err := members.even(); err != nil || s.revoked != 1 || members.clash != nil {
		t.Errorf("got %+v, %v, %v after a handover", s, err, members.clash)
	}
	if members.assign(t.Context(), b, of(0)); members.clash == nil {
		t.Error("a second owner went unnoticed")
	}
}

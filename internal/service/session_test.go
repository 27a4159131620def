package service

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// open returns the id of a new session that reads the first partitions, or zero.
func (n node) open(partitions int32) int32 {
	request := fetchFromStart(partitions)
	request.Session = &Session{Epoch: OpeningEpoch}
	must(n.t, n.Fetch(n.t.Context(), request))
	if len(request.Reads) != int(partitions) {
		n.t.Fatalf("%d partitions of %d were answered", len(request.Reads), partitions)
	}
	return request.Session.ID
}

func TestASessionReadsOnlyThePartitionsThatHaveMoved(t *testing.T) {
	const partitions = 200
	n := startNode(t, partitions)
	request := &Fetch{MinBytes: 2000, MaxBytes: maxFetchBytes, MaxWait: time.Minute, Session: &Session{ID: n.open(partitions), Epoch: 1}}
	f, finished := n.newFetching(request), make(chan struct{})
	n.inTurn(func() { f.start(func() { close(finished) }) })
	n.fill(2, 1000)
	if <-finished; len(f.seen) != 2 || len(request.Reads) != 2 || heldBytes(request) == 0 {
		t.Errorf("%d partitions were read, and %d answered with %d bytes", len(f.seen), len(request.Reads), heldBytes(request))
	}
}

func TestOnlyALargerSessionEvictsAnOldOne(t *testing.T) {
	n := startNode(t, 3)
	smallest := n.open(1)
	for range maxSessions - 1 {
		if n.open(2) == 0 {
			t.Fatal("a session was refused below the limit")
		}
	}
	if n.open(3) != 0 {
		t.Fatal("a young session was evicted")
	}
	n.inTurn(func() {
		for _, s := range n.sessions.byID {
			s.openedAt -= sessionLease
		}
	})
	if n.open(1) != 0 || n.open(3) == 0 {
		t.Fatal("a session must evict a smaller one, and no other")
	}
	request := &Fetch{Session: &Session{ID: smallest, Epoch: 1}}
	if must(t, n.Fetch(t.Context(), request)); request.Session.Err != kerr.FetchSessionIDNotFound {
		t.Errorf("the smallest session gave %v", request.Session.Err)
	}
}

func TestASessionThatOutgrowsTheNodeIsClosed(t *testing.T) {
	n := startNode(t, 1)
	request := &Fetch{Session: &Session{ID: n.open(1), Epoch: 1}}
	topic := TopicRef{Name: strings.Repeat("n", 32<<10)}
	for i := range int32(maxSessionBytes / len(topic.Name)) {
		request.Reads = append(request.Reads, Read{PartitionRef: PartitionRef{topic, i}})
	}
	if must(t, n.Fetch(t.Context(), request)); request.Session.Err != kerr.FetchSessionIDNotFound {
		t.Errorf("it gave %v", request.Session.Err)
	}
	n.inTurn(func() {
		if len(n.sessions.byID) != 0 || n.sessions.bytes != 0 {
			t.Errorf("%d sessions of %d bytes are left", len(n.sessions.byID), n.sessions.bytes)
		}
	})
}

package main

import (
	"errors"
	"io"
	"log"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/etcdserver/api/snap"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"go.uber.org/zap"

	"github.com/quorlog/quorlog/bench/writers"
)

var members = &raftpb.ConfState{Voters: []uint64{1, 2, 3}}

type proposal struct {
	command []byte
	applied chan<- struct{}
}

type node struct {
	id        uint64
	raft      *raft.RawNode
	memory    *raft.MemoryStorage
	wal       *wal.WAL
	snapshots *snap.Snapshotter
	machine   *writers.Machine

	inbox     chan *raftpb.Message
	peers     map[uint64]chan<- *raftpb.Message
	proposals chan proposal
	elected   chan struct{}
	leading   bool
	// waiting is in the order of the log. That is enough, since a change of leader ends the run.
	waiting []chan<- struct{}

	applied, snapshotAt, snapshotEvery uint64
}

func newNode(spec writers.Spec, index int, machine *writers.Machine) (_ *node, err error) {
	n := &node{
		id: uint64(index + 1), memory: raft.NewMemoryStorage(), machine: machine, snapshotEvery: spec.SnapshotEvery(),
		inbox: make(chan *raftpb.Message, queueLength), peers: map[uint64]chan<- *raftpb.Message{},
		proposals: make(chan proposal, queueLength), elected: make(chan struct{}),
	}
	walDir, quiet := filepath.Join(spec.NodeDir(index), "wal"), zap.NewNop()
	if n.wal, err = wal.Create(quiet, walDir, nil); err != nil {
		return nil, err
	}
	n.snapshots = snap.New(quiet, spec.NodeDir(index))
	writers.Forever(func() error { return <-fileutil.PurgeFile(quiet, walDir, "wal", 2, time.Second, nil) })

	founding := &raftpb.SnapshotMetadata{ConfState: members, Index: new(uint64(1)), Term: new(uint64(1))}
	if err := n.memory.ApplySnapshot(&raftpb.Snapshot{Metadata: founding}); err != nil {
		return nil, err
	}
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID: n.id, Storage: n.memory, ElectionTick: 20, HeartbeatTick: 1, CheckQuorum: true, PreVote: true,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 512, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	return n, err
}

func (n *node) run() (err error) {
	ticks := time.Tick(100 * time.Millisecond)
	for err == nil {
		var batch []*raftpb.Entry
		take := func(p proposal) {
			batch, n.waiting = append(batch, &raftpb.Entry{Data: p.command}), append(n.waiting, p.applied)
		}
		if !n.raft.HasReady() {
			select {
			case <-ticks:
				n.raft.Tick()
			case m := <-n.inbox:
				err = n.raft.Step(m)
			case p := <-n.proposals:
				take(p)
			}
		}
		select {
		case <-ticks:
			n.raft.Tick()
		default:
		}
		for len(n.inbox) > 0 && err == nil {
			err = n.raft.Step(<-n.inbox)
		}
		for len(n.proposals) > 0 {
			take(<-n.proposals)
		}
		if len(batch) > 0 && err == nil {
			err = n.raft.Step(&raftpb.Message{Type: raftpb.MsgProp.Enum(), From: &n.id, Entries: batch})
		}
		if n.raft.HasReady() && err == nil {
			err = n.handle(n.raft.Ready())
		}
	}
	return err
}

func (n *node) handle(ready raft.Ready) error {
	if ready.SoftState != nil && n.leading {
		return errors.New("the leader was deposed")
	} else if ready.SoftState != nil && ready.RaftState == raft.StateLeader {
		n.leading = true
		close(n.elected)
	}
	if n.leading {
		n.send(ready.Messages)
	}
	n.apply(ready.CommittedEntries)
	if err := errors.Join(n.wal.Save(ready.HardState, ready.Entries), n.memory.Append(ready.Entries)); err != nil {
		return err
	}
	if !n.leading {
		n.send(ready.Messages)
	}
	n.raft.Advance(ready)
	if n.applied-n.snapshotAt >= n.snapshotEvery {
		return n.snapshot()
	}
	return nil
}

func (n *node) send(messages []*raftpb.Message) {
	for _, m := range messages {
		n.peers[m.GetTo()] <- m
	}
}

func (n *node) apply(entries []*raftpb.Entry) {
	for _, entry := range entries {
		if n.applied = entry.GetIndex(); len(entry.Data) == 0 {
			continue
		}
		if n.machine.Apply(entry.Data); n.leading {
			n.waiting[0] <- struct{}{}
			n.waiting = n.waiting[1:]
		}
	}
}

// snapshot keeps the log since the last one, and all that a follower lacks, so that none is ever sent.
func (n *node) snapshot() error {
	snapshot, err := n.memory.CreateSnapshot(n.applied, members, n.machine.Snapshot())
	if err != nil {
		return err
	}
	trim := n.snapshotAt
	if n.snapshotAt = n.applied; n.leading {
		n.raft.WithProgress(func(_ uint64, _ raft.ProgressType, p tracker.Progress) { trim = min(trim, p.Match) })
	}
	if err := n.memory.Compact(trim); err != nil && !errors.Is(err, raft.ErrCompacted) {
		return err
	}
	at := &walpb.Snapshot{Index: snapshot.Metadata.Index, Term: snapshot.Metadata.Term, ConfState: members}
	return errors.Join(n.snapshots.SaveSnap(snapshot), n.wal.SaveSnapshot(at), n.wal.ReleaseLockTo(n.applied))
}

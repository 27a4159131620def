package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"

	"github.com/quorlog/quorlog"
	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/features"
)

// stage is three nodes, and a fourth that may join. Nodes count from 1.
type stage struct {
	features.Watch
	ctx       context.Context
	dir       string
	addresses []string
	nodes     map[int]*quorlog.Node
	// members has each node's member of each group.
	members map[int][]member
}

const newcomer = cluster.Size + 1

type member struct {
	*quorlog.Group
	*counter
}

// open starts nodes, and waits until they are ready.
func (s *stage) open(ids ...int) (err error) {
	if s.nodes == nil {
		s.nodes, s.members = map[int]*quorlog.Node{}, map[int][]member{}
		if s.addresses, err = cluster.FreeAddresses(newcomer); err != nil {
			return err
		}
	}
	peers := map[int]string{1: s.addresses[0], 2: s.addresses[1], 3: s.addresses[2]}
	for _, id := range ids {
		s.members[id] = nil
		if s.nodes[id], err = quorlog.Open(quorlog.Config{ID: id, Dir: filepath.Join(s.dir, fmt.Sprint(id)), Peers: peers, Listen: s.addresses[id-1]}); err != nil {
			return err
		}
	}
	return features.Each(len(ids), func(i int) error { return s.nodes[ids[i]].Ready(s.ctx) })
}

// join opens n groups on some nodes.
func (s *stage) join(n int, ids []int, options ...quorlog.GroupOption) error {
	for _, id := range ids {
		for i := range n {
			machine := &counter{}
			group, err := s.nodes[id].Group(fmt.Sprint("group-", i), machine, options...)
			if err != nil {
				return err
			}
			s.members[id] = append(s.members[id], member{group, machine})
		}
	}
	return nil
}

// counted checks by linearizable reads that each group has applied so many commands on a node.
func (s *stage) counted(id, want int) error {
	return features.Each(len(s.members[id]), func(i int) error {
		m := s.members[id][i]
		err := m.Barrier(s.ctx)
		return features.Expect(m.count.Load(), int64(want), err)
	})
}

func (s *stage) close(ids ...int) error {
	return features.Each(len(ids), func(i int) error { return s.nodes[ids[i]].Close() })
}

// counter counts its commands. Its snapshots have some ballast, to stand for a larger state.
type counter struct{ count, ballast atomic.Int64 }

func (c *counter) Apply(uint64, []byte) ([]byte, error) {
	c.count.Add(1)
	return nil, nil
}

func (c *counter) Snapshot() (func(io.Writer) error, error) {
	count, ballast := c.count.Load(), c.ballast.Load()
	return func(w io.Writer) error {
		err := binary.Write(w, binary.BigEndian, count)
		for piece := make([]byte, 4<<10); ballast > 0 && err == nil; ballast -= int64(len(piece)) {
			_, err = w.Write(piece[:min(ballast, int64(len(piece)))])
		}
		return err
	}, nil
}

func (c *counter) Restore(_ uint64, snapshot io.Reader) error {
	var count int64
	countErr := binary.Read(snapshot, binary.BigEndian, &count)
	ballast, err := io.Copy(io.Discard, snapshot)
	c.count.Store(count)
	c.ballast.Store(ballast)
	return errors.Join(countErr, err)
}

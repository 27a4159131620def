// Command etcd runs etcd/raft with etcd's WAL. That library leaves the loop and the transport to its user, so these
// are the leanest that will do: a RawNode that takes all waiting proposals as one message, and sends before it syncs.
package main

import (
	"errors"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/writers"
)

func main() { writers.Main("etcd", start) }

func start(spec writers.Spec, groups []writers.Replicas) (_ func(int) writers.Write, err error) {
	if len(groups) != 1 {
		return nil, writers.ErrOneGroup
	}
	nodes := make([]*node, cluster.Size)
	for i := range nodes {
		if nodes[i], err = newNode(spec, i, &groups[0][i]); err != nil {
			return nil, err
		}
	}
	for i, from := range nodes {
		for j, to := range nodes {
			if i == j {
				continue
			}
			if from.peers[to.id], err = connect(to.inbox); err != nil {
				return nil, err
			}
		}
	}
	leader := nodes[0]
	if err := leader.raft.Campaign(); err != nil {
		return nil, err
	}
	for _, n := range nodes {
		writers.Forever(n.run)
	}
	select {
	case <-leader.elected:
	case <-time.After(time.Minute):
		return nil, errors.New("the first node was not elected")
	}
	return func(int) writers.Write {
		applied := make(chan struct{}, 1)
		return func(command []byte) error {
			leader.proposals <- proposal{command, applied}
			<-applied
			return nil
		}
	}, nil
}

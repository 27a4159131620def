// Command quorlog runs the library through its public API, with its default settings.
package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/quorlog/quorlog"
	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/writers"
)

func main() { writers.Main("quorlog", start) }

func start(spec writers.Spec, groups []writers.Replicas) (func(int) writers.Write, error) {
	addresses, err := cluster.FreeAddresses(cluster.Size)
	if err != nil {
		return nil, err
	}
	peers := map[int]string{}
	for node, address := range addresses {
		peers[node+1] = address
	}
	members := make([][cluster.Size]*quorlog.Group, len(groups))
	for node := range cluster.Size {
		n, err := quorlog.Open(quorlog.Config{ID: node + 1, Dir: spec.NodeDir(node), Peers: peers})
		if err != nil {
			return nil, err
		}
		for i := range groups {
			if members[i][node], err = n.Group(fmt.Sprint(i), machine{&groups[i][node]}); err != nil {
				return nil, err
			}
		}
	}
	leaders := make([]*quorlog.Group, len(groups))
	for i := range groups {
		if leaders[i], err = findLeader(members[i]); err != nil {
			return nil, err
		}
	}
	return func(group int) writers.Write {
		return func(command []byte) error {
			_, err := leaders[group].Propose(context.Background(), command)
			return err
		}
	}, nil
}

func findLeader(members [cluster.Size]*quorlog.Group) (*quorlog.Group, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for now := range members[0].Leaders(ctx) {
		if now.Leader != 0 {
			return members[now.Leader-1], nil
		}
	}
	return nil, fmt.Errorf("group %s has no leader", members[0].Name())
}

type machine struct{ state *writers.Machine }

func (m machine) Apply(_ uint64, command []byte) ([]byte, error) {
	m.state.Apply(command)
	return nil, nil
}

func (m machine) Snapshot() (func(io.Writer) error, error) {
	state := m.state.Snapshot()
	return func(w io.Writer) error {
		_, err := w.Write(state)
		return err
	}, nil
}

func (m machine) Restore(_ uint64, snapshot io.Reader) error { return m.state.Restore(snapshot) }

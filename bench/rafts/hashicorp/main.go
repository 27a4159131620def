// Command hashicorp runs hashicorp/raft with raft-wal and its own TCP transport.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/writers"
)

func main() { writers.Main("hashicorp", start) }

func start(spec writers.Spec, groups []writers.Replicas) (func(int) writers.Write, error) {
	if len(groups) != 1 {
		return nil, writers.ErrOneGroup
	}
	addresses, err := cluster.FreeAddresses(cluster.Size)
	if err != nil {
		return nil, err
	}
	var members raft.Configuration
	for node, address := range addresses {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(fmt.Sprint(node)), Address: raft.ServerAddress(address)})
	}
	nodes := make([]*raft.Raft, cluster.Size)
	for node := range nodes {
		if nodes[node], err = open(spec, node, members, machine{&groups[0][node]}); err != nil {
			return nil, err
		}
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		for _, leader := range nodes {
			if leader.State() == raft.Leader {
				return func(int) writers.Write {
					return func(command []byte) error { return leader.Apply(command, 0).Error() }
				}, nil
			}
		}
	}
	return nil, errors.New("no leader was elected")
}

func open(spec writers.Spec, node int, members raft.Configuration, fsm raft.BatchingFSM) (*raft.Raft, error) {
	self, logger := members.Servers[node], hclog.New(&hclog.LoggerOptions{Level: hclog.Error})
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = self.ID, logger
	config.MaxAppendEntries, config.BatchApplyCh = 1024, true
	config.SnapshotThreshold, config.TrailingLogs, config.SnapshotInterval = spec.SnapshotEvery(), spec.SnapshotEvery(), 100*time.Millisecond

	logDir := filepath.Join(spec.NodeDir(node), "wal")
	if err := os.MkdirAll(logDir, 0o755); err != nil {
		return nil, err
	}
	log, err := wal.Open(logDir, wal.WithLogger(logger))
	if err != nil {
		return nil, err
	}
	cached, err := raft.NewLogCache(8192, log)
	if err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(spec.NodeDir(node), 1, logger)
	if err != nil {
		return nil, err
	}
	transport, err := raft.NewTCPTransportWithLogger(string(self.Address), nil, 3, 10*time.Second, logger)
	if err != nil {
		return nil, err
	}
	if err := raft.BootstrapCluster(config, cached, log, snapshots, transport, members); err != nil {
		return nil, err
	}
	return raft.NewRaft(config, fsm, cached, log, snapshots, transport)
}

type machine struct{ state *writers.Machine }

func (m machine) Apply(entry *raft.Log) any {
	if entry.Type == raft.LogCommand {
		m.state.Apply(entry.Data)
	}
	return nil
}

func (m machine) ApplyBatch(entries []*raft.Log) []any {
	for _, entry := range entries {
		m.Apply(entry)
	}
	return make([]any, len(entries))
}

func (m machine) Snapshot() (raft.FSMSnapshot, error) { return snapshot(m.state.Snapshot()), nil }

func (m machine) Restore(from io.ReadCloser) error { return m.state.Restore(from) }

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

// Command dragonboat runs dragonboat v4, with one engine shard and one log shard so that all groups share each sync.
package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/lni/dragonboat/v4"
	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/logger"
	"github.com/lni/dragonboat/v4/plugin/tan"
	"github.com/lni/dragonboat/v4/statemachine"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/writers"
)

const timeout = time.Minute

func main() { writers.Main("dragonboat", start) }

func start(spec writers.Spec, groups []writers.Replicas) (func(int) writers.Write, error) {
	for _, name := range []string{"raft", "rsm", "transport", "dragonboat", "logdb", "tan", "config", "raftpb"} {
		logger.GetLogger(name).SetLevel(logger.ERROR)
	}
	addresses, err := cluster.FreeAddresses(cluster.Size)
	if err != nil {
		return nil, err
	}
	hosts := make([]*dragonboat.NodeHost, cluster.Size)
	for node := range hosts {
		if hosts[node], err = open(spec, node, addresses, groups); err != nil {
			return nil, err
		}
	}
	leaders := make([]*dragonboat.NodeHost, len(groups))
	for group := range leaders {
		if leaders[group], err = findLeader(hosts, shardOf(group)); err != nil {
			return nil, err
		}
	}
	return func(group int) writers.Write {
		session := leaders[group].GetNoOPSession(shardOf(group))
		return func(command []byte) error {
			request, err := leaders[group].Propose(session, command, timeout)
			if err != nil {
				return err
			}
			defer request.Release()
			if result := <-request.AppliedC(); !result.Completed() {
				return fmt.Errorf("the proposal ended as %+v", result)
			}
			return nil
		}
	}, nil
}

func shardOf(group int) uint64 { return uint64(group + 1) }

func open(spec writers.Spec, node int, addresses []string, groups []writers.Replicas) (*dragonboat.NodeHost, error) {
	expert := config.ExpertConfig{
		Engine: config.EngineConfig{ExecShards: 1, CommitShards: 1, ApplyShards: 1, SnapshotShards: 4, CloseShards: 1},
		LogDB:  config.GetDefaultLogDBConfig(),
	}
	expert.LogDB.Shards = 1
	// Tan is the faster store for one group. It has a file, and so a sync, for each, so many groups do better on Pebble.
	if len(groups) == 1 {
		expert.LogDBFactory = tan.Factory
	}
	host, err := dragonboat.NewNodeHost(config.NodeHostConfig{
		NodeHostDir: spec.NodeDir(node), RaftAddress: addresses[node], RTTMillisecond: 200, Expert: expert,
	})
	if err != nil {
		return nil, err
	}
	members := map[uint64]string{}
	for i, address := range addresses {
		members[uint64(i+1)] = address
	}
	for group := range groups {
		create := func(_, _ uint64) statemachine.IStateMachine { return machine{&groups[group][node]} }
		err := host.StartReplica(members, false, create, config.Config{
			ShardID: shardOf(group), ReplicaID: uint64(node + 1),
			HeartbeatRTT: 1, ElectionRTT: 10, CheckQuorum: true, PreVote: true,
			SnapshotEntries: spec.SnapshotEvery(), CompactionOverhead: spec.SnapshotEvery(),
		})
		if err != nil {
			return nil, err
		}
	}
	return host, nil
}

func findLeader(hosts []*dragonboat.NodeHost, shard uint64) (*dragonboat.NodeHost, error) {
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if leader, _, known, err := hosts[0].GetLeaderID(shard); err != nil {
			return nil, err
		} else if known {
			return hosts[leader-1], nil
		}
	}
	return nil, errors.New("no leader was elected")
}

type machine struct{ state *writers.Machine }

func (m machine) Update(entry statemachine.Entry) (statemachine.Result, error) {
	m.state.Apply(entry.Cmd)
	return statemachine.Result{}, nil
}

func (m machine) SaveSnapshot(w io.Writer, _ statemachine.ISnapshotFileCollection, _ <-chan struct{}) error {
	_, err := w.Write(m.state.Snapshot())
	return err
}

func (m machine) RecoverFromSnapshot(r io.Reader, _ []statemachine.SnapshotFile, _ <-chan struct{}) error {
	return m.state.Restore(r)
}

func (machine) Lookup(any) (any, error) { return nil, errors.ErrUnsupported }

func (machine) Close() error { return nil }

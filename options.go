package quorlog

import (
	"fmt"
	"unicode/utf8"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/raft"
)

// A GroupOption changes how a group is created or run. Give every member the same ones.
type GroupOption func(*groupOptions) error

type groupOptions struct {
	machine  command.Options
	plan     engine.Plan
	joinOnly bool
}

// Voters names the first voters of a group that does not exist yet. By default
// they are the cluster's first five nodes, and its other nodes are learners.
func Voters(ids ...int) GroupOption {
	return func(o *groupOptions) (err error) {
		o.plan.Voters, err = nodeIDs(ids)
		return err
	}
}

// Learners names, beside [Voters], the first members that get the log but have no vote.
func Learners(ids ...int) GroupOption {
	return func(o *groupOptions) (err error) {
		o.plan.Learners, err = nodeIDs(ids)
		return err
	}
}

// JoinOnly waits for the group to exist, instead of creating it.
func JoinOnly() GroupOption {
	return func(o *groupOptions) error {
		o.joinOnly = true
		return nil
	}
}

// RetainLog keeps the whole log behind snapshots, and gives it to new members,
// so that [Group.Entries] can start anywhere. The log then grows until [Group.Trim].
func RetainLog() GroupOption {
	return func(o *groupOptions) error {
		o.machine.RetainLog = true
		return nil
	}
}

// SnapshotAfter sets how many bytes of log are applied between snapshots: 32 MiB
// by default. It is never less than the size of the last snapshot.
func SnapshotAfter(bytes int) GroupOption {
	return func(o *groupOptions) error {
		if bytes <= 0 {
			return fmt.Errorf("SnapshotAfter needs a positive size, not %d", bytes)
		}
		o.machine.SnapshotAfterBytes = bytes
		return nil
	}
}

func nodeIDs(ids []int) (nodes []raft.NodeID, err error) {
	nodes = make([]raft.NodeID, len(ids))
	for i, id := range ids {
		if nodes[i], err = host.CheckID(id); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

const maxNameBytes = 255

func parseGroup(name string, options []GroupOption) (o groupOptions, err error) {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) {
		return o, fmt.Errorf("a group's name is 1 to %d bytes of UTF-8, not %.300q", maxNameBytes, name)
	}
	for _, option := range options {
		if err := option(&o); err != nil {
			return o, fmt.Errorf("group %q: %w", name, err)
		}
	}
	return o, nil
}

package quorlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A Recovery says what [Recover] is to do.
type Recovery struct {
	// Survivors are all the nodes that still have their disks, this one
	// included. Every other node's disk is given up for good.
	Survivors []int
	// DryRun reports what would be lost, and changes nothing.
	DryRun bool
}

// A Loss is a group that the lost nodes leave without a majority.
type Loss struct {
	// Group is empty for the cluster's own record of its nodes and groups.
	Group string
	// Survivors are those that have a replica, as far as this node knows. The group
	// goes on from the most recent log on any survivor. With none, it cannot.
	Survivors []int
	// Last is the end of this node's log. Writes that were acknowledged after
	// the end of every survivor's log are lost.
	Last uint64
	// Committed is how much of that log is known to have been committed. The
	// rest takes effect too, though it may never have been acknowledged.
	Committed uint64
}

// String describes the loss for an operator.
func (l Loss) String() string {
	name := fmt.Sprintf("group %q", l.Group)
	if l.Group == "" {
		name = "the cluster's list of nodes and groups"
	}
	if len(l.Survivors) == 0 {
		return name + ": no replica is known to survive; unless another survivor has one, it cannot go on"
	}
	return fmt.Sprintf("%s: goes on with nodes %v; this node's log ends at %d (%d known committed), and later writes are lost unless another survivor has them",
		name, l.Survivors, l.Last, l.Committed)
}

// Recover lets a cluster go on after a majority's disks are gone for good. It
// can lose acknowledged writes, and reports where. A minority's loss needs no
// recovery: restart those nodes with empty directories.
//
// Stop every surviving node, call Recover for each with its usual Config and
// the same survivors, and then open them. None serves until all have compared
// their logs, and the lowest has, since it was opened, heard no other node with data. From then on they refuse the lost
// disks, and a lost node joins again only with an empty directory.
// Recover uses no network and no state machine.
func Recover(ctx context.Context, config Config, recovery Recovery) ([]Loss, error) {
	fs, err := config.fileSystem()
	if err != nil {
		return nil, err
	}
	return recoverNode(ctx, config, fs, recovery)
}

func recoverNode(ctx context.Context, config Config, fs vfs.FS, recovery Recovery) (_ []Loss, err error) {
	options, err := config.engineOptions(fs)
	if err != nil {
		return nil, err
	}
	options.Offline = true
	survivors, err := nodeIDs(recovery.Survivors)
	if err != nil {
		return nil, err
	}
	switch names, err := fs.List(); {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, fmt.Errorf("%v holds no data, so it has nothing to recover", fs)
	}
	n, err := start(host.Config{Engine: options})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	if err := n.until(ctx, func() (bool, error) { return n.engine.Replayed(), nil }, &n.watchers); err != nil {
		return nil, err
	}
	casualties, err := ask(context.WithoutCancel(ctx), n, func(answer func([]engine.Casualty, error)) {
		n.engine.Recover(survivors, recovery.DryRun, answer)
	})
	var losses []Loss
	for _, c := range casualties {
		loss := Loss{Group: c.Name, Last: uint64(c.Last), Committed: uint64(c.Committed)}
		for _, node := range c.Survivors {
			loss.Survivors = append(loss.Survivors, int(node))
		}
		losses = append(losses, loss)
	}
	return losses, err
}

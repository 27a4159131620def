package broker

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A Recovery says what [Recover] is to do.
type Recovery struct {
	// ID and Dir are those of a surviving node, which must be stopped.
	ID  int
	Dir string
	// Survivors are all the nodes that still have their disks, this one
	// included. Every other node's disk is given up for good.
	Survivors []int
	// DryRun reports what may be lost, and changes nothing.
	DryRun bool
	// Logger is nil for no log.
	Logger *slog.Logger
}

// A Loss is a partition, a coordinator or the metadata that the lost nodes leave without a majority.
type Loss struct {
	// Topic and Partition name a partition, and Coordinator a coordinator. With neither, it is the metadata.
	Topic       string
	Partition   int
	Coordinator string
	// Survivors are those that have a replica, as far as this node knows. It goes on
	// from the most recent log on any survivor. With none, it starts again empty.
	Survivors []int
	// End is the offset after this node's last record. Acknowledged records from
	// there on are lost, unless another survivor has them. It is -1 if this is no
	// partition, or the node has no replica of it.
	End int64
	// CommittedEnd is where the records begin that may never have been acknowledged. They are kept.
	CommittedEnd int64
}

// Recover lets a cluster go on after a majority's disks are gone for good. It
// can lose acknowledged writes, and reports where. It uses no network.
//
// Stop every surviving node, call Recover for each with the same survivors, and
// then open them, all at once: none is ready until all have compared their logs.
// From then on they refuse the lost disks, and a lost node joins again only
// with an empty directory, once the survivors serve.
func Recover(ctx context.Context, recovery Recovery) ([]Loss, error) {
	id, err := host.CheckID(recovery.ID)
	if err != nil {
		return nil, err
	}
	survivors := make([]raft.NodeID, len(recovery.Survivors))
	for i, number := range recovery.Survivors {
		if survivors[i], err = host.CheckID(number); err != nil {
			return nil, err
		}
	}
	fs := vfs.OS(recovery.Dir)
	switch names, err := fs.List(); {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, fmt.Errorf("%v holds no data, so it has nothing to recover", fs)
	}
	config := host.Config{Engine: engine.Options{Store: store.Options{FS: fs, Node: id}, Logger: recovery.Logger}}
	casualties, err := service.Recover(ctx, config, survivors, recovery.DryRun)
	if err != nil {
		return nil, err
	}
	losses := make([]Loss, len(casualties))
	for i, c := range casualties {
		losses[i] = Loss{Topic: c.Topic, Partition: int(c.Partition), End: c.End, CommittedEnd: c.CommittedEnd}
		for _, survivor := range c.Survivors {
			losses[i].Survivors = append(losses[i].Survivors, int(survivor))
		}
		if c.Topic == "" {
			losses[i].Coordinator = c.Name
		}
	}
	return losses, nil
}

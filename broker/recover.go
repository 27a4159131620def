package broker

import (
	"context"
	"errors"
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
	// Lost are the nodes whose disks are gone for good.
	Lost []int
	// DryRun reports what may be lost, and changes nothing.
	DryRun bool
	// Logger is nil for no log.
	Logger *slog.Logger
}

// A Loss is a partition, a group coordinator or the metadata that the lost nodes leave without a majority.
type Loss struct {
	// Topic and Partition name a partition, and Coordinator a coordinator. With neither, it is the metadata.
	Topic       string `json:"topic,omitempty"`
	Partition   int32  `json:"partition"`
	Coordinator string `json:"coordinator,omitempty"`
	// Survivors are the nodes that still vote. It goes on from the most recent
	// of their logs once all of them are up. With none, a partition or a
	// coordinator starts again empty, and the metadata cannot go on.
	Survivors []int32 `json:"survivors"`
	// End is the offset after this node's last record. Acknowledged records from
	// there on are lost, unless another survivor has them. It is -1 if this is no
	// partition, or the node has no replica of it.
	End int64 `json:"end"`
	// CommittedEnd is where the records begin that may never have been acknowledged. They are kept.
	CommittedEnd int64 `json:"committed_end"`
}

// Recover lets a cluster go on after a majority's disks are gone for good. It
// can lose acknowledged writes, and reports where. It uses no network.
//
// Stop every surviving node, call Recover for each with the same lost nodes,
// and then open them. From then on they refuse the lost disks, and a lost node
// joins again only with an empty directory, once the survivors serve.
func Recover(ctx context.Context, recovery Recovery) ([]Loss, error) {
	id, err := host.CheckID(recovery.ID)
	if err != nil {
		return nil, err
	}
	var lost []raft.NodeID
	peers := map[raft.NodeID]string{} // A node that is not among its peers founds no cluster.
	for _, number := range recovery.Lost {
		node, err := host.CheckID(number)
		if err != nil {
			return nil, err
		}
		if node == id {
			return nil, fmt.Errorf("node %d is the one to recover, so it cannot be lost", id)
		}
		lost, peers[node] = append(lost, node), ""
	}
	fs := vfs.OS(recovery.Dir)
	switch names, err := fs.List(); {
	case len(lost) == 0:
		return nil, errors.New("no node is named as lost")
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, fmt.Errorf("%v holds no data, so it has nothing to recover", fs)
	}
	config := host.Config{Engine: engine.Options{Store: store.Options{FS: fs, Node: id}, Peers: peers, Logger: recovery.Logger}}
	casualties, err := service.Recover(ctx, config, lost, recovery.DryRun)
	if err != nil {
		return nil, err
	}
	losses := make([]Loss, len(casualties))
	for i, c := range casualties {
		losses[i] = Loss{Topic: c.Topic, Partition: c.Partition, Survivors: service.BrokerIDs(c.Survivors), End: c.End, CommittedEnd: c.CommittedEnd}
		if c.Topic == "" {
			losses[i].Coordinator = c.Name
		}
	}
	return losses, nil
}

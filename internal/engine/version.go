package engine

import (
	"fmt"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// Each node registers the latest version that it knows, and the directory's
// leader commits the least of them as the cluster's. It never falls. Packets and
// the directory's entries carry it, and a node refuses one that it does not know.
const (
	firstVersion = 1
	// LatestVersion rises with each release that adds a message, a kind of entry or a field.
	LatestVersion = 1
)

// Version returns the cluster's version. Whatever a later version added must
// not be sent or appended, so that a release can be rolled in node by node.
func (e *Engine) Version() int { return e.directory.Version }

func (d *Directory) commonVersion() int {
	common := d.Nodes[0].Version
	for _, n := range d.Nodes {
		common = min(common, n.Version)
	}
	return common
}

func unknownVersion(version, latest int) error {
	return fmt.Errorf("the cluster is at version %d, and this release knows only %d: upgrade this node", version, latest)
}

func checkKinds(runs []raft.Entries) error {
	for _, run := range runs {
		for entry := range run.All() {
			if kind := entry.Kind(); kind < raft.KindData || kind > raft.KindConfig {
				return wire.Unknown("entry %d, of kind %d,", entry.Index(), kind)
			}
		}
	}
	return nil
}

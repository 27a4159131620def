package sim

import "github.com/quorlog/quorlog/internal/engine"

// OpenAlone returns the error of opening a stopped node's disk with no list of peers.
func (n *Node) OpenAlone() error {
	p := newProcess(n)
	options := engine.Options{Network: (*endpoint)(p), App: (*app)(p)}
	options.Store.FS, options.Store.Node, options.Store.Runner, options.Store.Rand = n.disk, n.ID, (*runner)(p), n.world.rand
	_, err := engine.Open(options)
	return err
}

package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A founding record makes a disk part of a cluster. The lowest of the listed
// nodes writes it, once all of them are up and empty. Every node in a cluster
// offers it to any empty node that it hears, so a crash midway does no harm.
type founding struct {
	Version  int           `json:"version"`
	Cluster  uint64        `json:"cluster"`
	Founders []raft.Member `json:"founders"`
	// Broker says that the directory has an Extension. Neither kind of node can read the other's groups.
	Broker bool `json:"broker,omitempty"`
	// Era rises with each recovery, and Branch is the id of its settlement. Gone are those of the disks given up that a survivor knew of.
	Era    int           `json:"era,omitempty"`
	Branch uint64        `json:"branch,omitempty"`
	Gone   []raft.Member `json:"gone,omitempty"`
	// Reunion is set from Recover until the survivors have agreed on a new Settlement.
	Reunion    *reunion    `json:"reunion,omitempty"`
	Settlement *settlement `json:"settlement,omitempty"`
}

// offer is the record for an empty node, which has had no part in any recovery.
func (f founding) offer() []byte {
	f.Reunion, f.Settlement = nil, nil
	return mustMarshal(f)
}

const foundingVersion = 1

// ErrNeedsPeers refuses to start a member of a larger cluster alone.
var ErrNeedsPeers = errors.New("this data directory belongs to a cluster of several nodes: start it with its list of peers")

var (
	errBrokerData  = errors.New("this cluster holds a broker's data, which only a broker can open")
	errLibraryData = errors.New("this cluster holds the data of a program that embeds the library, which a broker cannot open")
)

func parseFounding(record []byte) (founding, error) {
	var f founding
	if err := wire.DecodeJSON(record, &f); err != nil {
		return f, fmt.Errorf("the cluster's founding record: %w", err)
	}
	if f.Version != foundingVersion || f.Cluster == 0 || len(f.Founders) == 0 {
		return f, wire.Unknown("version %d of the cluster's founding record", f.Version)
	}
	return f, nil
}

// readFounding is parseFounding for a cluster that this node is to be part of.
func (e *Engine) readFounding(record []byte) (founding, error) {
	f, err := parseFounding(record)
	switch {
	case err != nil || f.Broker == (e.options.Extension != nil):
		return f, err
	case f.Broker:
		return f, errBrokerData
	default:
		return f, errLibraryData
	}
}

// Cluster returns the cluster's id, or zero until the node belongs to one.
func (e *Engine) Cluster() uint64 { return e.founding.Cluster }

func (e *Engine) loadFounding() error {
	record := e.store.Founding()
	if record == nil {
		if e.store.SetAside() {
			e.logger.Warn("the data directory was damaged beyond repair, so its files are set aside; the node rejoins as a new member")
		}
		return nil
	}
	f, err := e.readFounding(record)
	if err != nil {
		return fmt.Errorf("data directory %s: %w", e.options.Store.FS, err)
	}
	members := f.Founders
	if stored, _ := e.store.Stored(DirectoryGroup); stored.Log.Last > 0 {
		members = stored.Log.ConfigAt(stored.Log.Last).Config.Members()
	}
	needsOthers := slices.ContainsFunc(members, func(m raft.Member) bool { return m != e.self && !slices.Contains(f.Gone, m) })
	if f.Reunion != nil {
		needsOthers = len(f.Reunion.Survivors) > 1
	}
	if len(e.options.Peers) == 0 && needsOthers && !e.options.Offline {
		return ErrNeedsPeers
	}
	e.enterCluster(f)
	return nil
}

func (e *Engine) listedNodes() []raft.NodeID {
	if len(e.options.Peers) == 0 {
		return []raft.NodeID{e.options.Store.Node}
	}
	return slices.Sorted(maps.Keys(e.options.Peers))
}

func (e *Engine) sayIfEmpty(l *link) {
	if e.founding.Cluster != 0 || e.adopting {
		return
	}
	var founders []raft.NodeID
	if !e.store.SetAside() { // a node that has lost its data may join a cluster, but not replace one
		founders = e.listedNodes()
	}
	l.sendBytes(itemEmpty, 0, wire.AppendList(nil, founders, wire.AppendInt))
}

func (e *Engine) onEmpty(l *link, body *wire.Reader) {
	l.founders = wire.List(body, wire.Int[raft.NodeID])
	switch {
	case e.meeting != nil: // which disks are gone is not yet known
	case e.founding.Cluster != 0:
		l.sendBytes(itemFounding, 0, e.founding.offer())
	case l.founders == nil:
	case !slices.Equal(l.founders, e.listedNodes()):
		l.warn("a peer lists other nodes: give every node the same list of peers", "theirs", l.founders, "ours", e.listedNodes())
	default:
		e.tryFounding()
	}
}

func (e *Engine) tryFounding() {
	if e.founding.Cluster != 0 || e.adopting {
		return
	}
	listed := e.listedNodes()
	if listed[0] != e.self.Node || e.store.SetAside() || e.options.Offline {
		return
	}
	f := founding{Version: foundingVersion, Founders: []raft.Member{e.self}, Broker: e.options.Extension != nil}
	for _, node := range listed[1:] {
		l := e.link(node)
		if !l.up || !slices.Equal(l.founders, listed) {
			return
		}
		f.Founders = append(f.Founders, l.member())
	}
	f.Cluster = e.rand.Uint64() | 1
	e.adopt(f)
}

func (e *Engine) onFounding(l *link, record []byte) {
	if e.founding.Cluster != 0 || e.adopting {
		return
	}
	if f, err := e.readFounding(record); err != nil {
		l.warn("cannot join a peer's cluster", "cause", err)
	} else {
		e.adopt(f)
	}
}

func (e *Engine) adopt(f founding) {
	e.adopting = true
	e.store.SaveFounding(mustMarshal(f), func() {
		if e.err == nil {
			e.enterCluster(f)
		}
	})
}

func (e *Engine) enterCluster(f founding) {
	for _, l := range e.links {
		l.emit() // its header names no cluster
	}
	e.founding, e.changed = f, true
	e.options.Network.SetCluster(f.Cluster)
	for _, l := range e.links {
		if l.wantsHello = true; l.founders != nil {
			l.sendBytes(itemFounding, 0, f.offer())
		}
		l.ping()
	}
	e.startReplicas()
}

func mustMarshal(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

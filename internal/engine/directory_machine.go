package engine

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// An Extension keeps more state in the directory's group, so that it and the
// groups can change in one entry. It runs on the engine's goroutine.
type Extension interface {
	// Decide answers a request from Engine.Ask, on the leader. It changes
	// nothing itself. The reply is sent once the change is committed, and a
	// request that arrives twice must get the same reply.
	Decide(d *Directory, request json.RawMessage) (change Change, reply any)
	// Tend returns what the leader should change unasked, if anything. It is
	// called about once a heartbeat if Options.Tended is set.
	Tend() Change
	Apply(change json.RawMessage) error
	// Snapshot captures the state. Its result encodes that, on any goroutine.
	Snapshot() func() json.RawMessage
	// Restore decodes a snapshot, on any goroutine. Its result replaces the state.
	Restore(snapshot json.RawMessage) (adopt func() error, err error)
}

// directoryMachine is this node's copy of the directory, and all that acts on it.
type directoryMachine struct {
	Directory
	engine  *Engine
	replica *Replica
	// replayTo is the commit index at the start. The node acts on no state
	// older than that, which it has acted on before.
	replayTo raft.Index
	// touched are the groups to reconcile, or touchedAll.
	touched    []raft.GroupID
	touchedAll bool
	// reconciled is how much of the directory the node has acted on.
	reconciled raft.Index
	// registering is set while a request to record this node is under way.
	registering bool

	asker
	decider
}

type directorySnapshot struct {
	Directory
	Extension json.RawMessage `json:"extension,omitempty"`
}

func newDirectoryMachine(e *Engine) *directoryMachine {
	return &directoryMachine{
		Directory:  Directory{Version: firstVersion, Groups: map[raft.GroupID]GroupRecord{}, NextGroup: 1, byName: map[string]raft.GroupID{}},
		engine:     e,
		touchedAll: true,
		decider:    decider{verdicts: map[requestKey]reply{}},
	}
}

// Directory returns this node's copy of the directory, which may lag.
func (e *Engine) Directory() *Directory { return &e.directory.Directory }

// Ready reports whether the node has joined its cluster and opened its replicas.
func (e *Engine) Ready() bool {
	d := e.directory
	record, _ := d.Node(e.self.Node)
	return e.err == nil && d.replayed() && !d.touchedAll && record.Member == e.self
}

func (d *directoryMachine) replayed() bool {
	return d.replica != nil && d.replica.applied >= max(d.replayTo, 1) && !d.awaitsSettlement()
}

// listFounders gives an empty directory the state from which its log is replayed.
func (d *directoryMachine) listFounders(f founding) {
	for _, m := range f.Founders {
		d.Nodes = append(d.Nodes, NodeRecord{Member: m})
	}
}

func (d *directoryMachine) start() {
	e := d.engine
	d.listFounders(e.founding)
	d.replica = e.openReplica(DirectoryGroup, e.storedOrNew(DirectoryGroup, d.members(d.EveryNode().Voters)))
	d.replayTo = d.replica.raft.Commit()
	d.replica.Changed = func() {
		d.sendRequests(false) // first, since a leader's own go straight into its queue
		d.decideNext()
	}
	d.replica.Attach(d, MachineOptions{Inline: true, Lasting: isLasting, SnapshotAfterBytes: e.limits.SnapshotAfterBytes / 8})
}

func (d *directoryMachine) Apply(entries raft.Entries) error {
	d.engine.changed = true
	for entry := range entries.All() {
		if entry.Kind() != raft.KindData {
			continue
		}
		var c Change
		err := wire.DecodeJSON(entry.Payload(), &c)
		if err := d.checkFormat(c.Version, c.Extension, err); err != nil {
			return err
		}
		for node := range c.SetStates {
			if d.nodeIndex(node) < 0 {
				return errors.New("a change sets the state of a node that the directory does not have")
			}
		}
		d.logStates(c.SetStates)
		d.noteChange(c)
		d.apply(c)
		d.touchedAll = d.touchedAll || c.PutNode != nil || c.RemoveNode != nil
		d.touched = append(d.touched, c.DeleteGroups...)
		if len(c.SetStates) > 0 {
			d.touched = append(d.touched, DirectoryGroup)
		}
		for _, g := range c.PutGroups {
			d.touched = append(d.touched, g.ID)
		}
		if len(c.Extension) > 0 {
			if err := d.engine.options.Extension.Apply(c.Extension); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *directoryMachine) logStates(states map[raft.NodeID]NodeState) {
	if len(states) == 0 || !d.replayed() {
		return
	}
	for _, was := range d.Nodes {
		switch is, set := states[was.Node]; {
		case is.Lost && !was.Lost:
			d.engine.logger.Warn("a node has been silent for too long, so its replicas are rebuilt where there is room: restart it or remove it", "peer", was.Node)
		case set:
			d.engine.logger.Info("a node's state has changed", "peer", was.Node, "fenced", is.Fenced, "draining", is.Draining)
		}
	}
}

func (d *directoryMachine) checkFormat(version int, extension json.RawMessage, decoding error) error {
	switch {
	case version > d.engine.options.Version:
		return unknownVersion(version, d.engine.options.Version)
	case decoding != nil:
		return decoding
	case len(extension) > 0 && d.engine.options.Extension == nil:
		return errBrokerData
	default:
		return nil
	}
}

func (d *directoryMachine) Snapshot() (func(io.Writer) error, error) {
	directory := mustMarshal(d.Directory)
	if d.engine.options.Extension == nil {
		return WriteBytes(directory), nil
	}
	extension := d.engine.options.Extension.Snapshot()
	return func(w io.Writer) error { return WriteBytes(WithField(directory, "extension", extension()))(w) }, nil
}

// WithField returns a JSON object with one more field, so that the two can be encoded at different times.
func WithField(object json.RawMessage, name string, value json.RawMessage) json.RawMessage {
	open := object[:len(object)-1]
	comma := []byte(",")[:min(len(open)-1, 1)]
	return slices.Concat(open, comma, mustMarshal(name), []byte(":"), value, []byte("}"))
}

func (d *directoryMachine) Restore(_ raft.Position, r io.Reader) (func() error, error) {
	encoded, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	var snapshot directorySnapshot
	err = wire.DecodeJSON(encoded, &snapshot)
	if err := d.checkFormat(snapshot.Version, snapshot.Extension, err); err != nil {
		return nil, err
	}
	if snapshot.Groups == nil {
		return nil, errors.New("the directory's snapshot has no list of groups")
	}
	snapshot.byName = map[string]raft.GroupID{}
	for id, g := range snapshot.Groups {
		snapshot.byName[g.Name] = id
	}
	adopt := func() error { return nil }
	if len(snapshot.Extension) > 0 {
		if adopt, err = d.engine.options.Extension.Restore(snapshot.Extension); err != nil {
			return nil, err
		}
	}
	return func() error {
		d.Directory, d.touchedAll, d.engine.changed = snapshot.Directory, true, true
		return adopt()
	}, nil
}

// react brings the node into line with the directory.
func (d *directoryMachine) react() {
	if d.engine.err != nil || d.replica == nil {
		return
	}
	if d.replayed() && (d.touchedAll || len(d.touched) > 0) {
		d.engine.reconcile()
	}
	d.reconciled = d.replica.applied
	d.register()
	d.sendRequests(false)
}

// register records this node's disk and address, if they may be news. It does
// not wait for the replay, which damage can hold up until the node is a member again.
// Nor does it trust a copy that follows no leader: the directory may have gone
// on to another disk of this node, and then sends this one nothing.
func (d *directoryMachine) register() {
	e := d.engine
	self := NodeRecord{Member: e.self, Address: e.options.Address, Info: e.options.Info, Rack: e.options.Rack, Version: e.options.Version}
	if record, _ := d.Node(e.self.Node); d.registering || (record.equal(self) && d.replica.raft.Leader().Node != 0) {
		return
	}
	d.registering = true
	e.request(request{Register: &self}, 3*e.options.Timing.Election, func(_ json.RawMessage, err error) {
		var refusal Refusal
		if errors.As(err, &refusal) {
			// The node may yet have to hear the answer to its own RemoveNode. The
			// cause is no Refusal, as that would call each pending request not committed.
			stop := e.fail
			if refusal == removal(e.self.Node) {
				stop = e.stop // someone asked for it, so there is nothing to warn of
			}
			e.After(e.options.Timing.Election, func() { stop(errors.New(string(refusal))) })
			return
		}
		// A late request from this node's last disk may yet undo this one, so the
		// record is watched for good. The pause slows two processes with one id.
		e.After(e.options.Timing.Election, func() { d.registering, e.changed = false, true })
	})
}

package engine

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// No survivor can tell by itself who should go on with a group: its log, its
// membership and its directory may all be behind another's. So after Recover
// they hold a reunion, and run no replica until it is over.
//
//  1. Each sends the lowest of them an inventory of its logs.
//  2. That one waits for all, and until no other node is up with data. It decides a settlement, and stores it.
//  3. Each of the others is given the settlement in answer, and stores it.
//  4. Each changes its logs as that says, and starts its directory.
//  5. The directory records it. Only then are the other replicas opened.

// A reunion is what Recover leaves for the next start.
type reunion struct {
	// ID tells this node's part in this reunion from its part in any other.
	ID        uint64        `json:"id"`
	Survivors []raft.NodeID `json:"survivors"`
	// Gone and Addresses are as this node knows them.
	Gone      []raft.Member          `json:"gone,omitempty"`
	Addresses map[raft.NodeID]string `json:"addresses,omitempty"`
}

// meeting is the state of a reunion that is under way.
type meeting struct {
	inventories      map[raft.NodeID]inventory
	sendAt, remindAt raft.Time
	// decideAt leaves time to hear any node that is up.
	decideAt raft.Time
	storing  bool
	// disputed lasts for the run. Else stopping the nodes one by one, to correct their lists, would give the first one up.
	disputed bool
}

// An inventory is what one survivor brings to a reunion.
type inventory struct {
	attendee
	survivors []raft.NodeID
	era       int
	gone      []raft.Member
	holdings  []holding
}

// A holding is a stored replica, or its tombstone.
type holding struct {
	group raft.GroupID
	term  raft.Term
	// end is the log's, and vouched that of the newest log that the replica has had.
	end, vouched raft.Position
	// config has no voters unless the group could go on from this log.
	config raft.Config
	// inherited says that the log ends as the last settlement left it.
	inherited bool
}

// canGoOnFrom is false of an empty replica, and of one whose log has yet to catch up with a snapshot.
func canGoOnFrom(log *raft.Outline, snapshot raft.Snapshot) bool {
	return len(log.ConfigAt(log.Last).Config.Voters) > 0 && snapshot.Index <= log.Last
}

func (e *Engine) takeInventory() inventory {
	r, inherited := e.founding.Reunion, map[raft.GroupID]raft.Position{}
	if last := e.founding.Settlement; last != nil {
		for _, s := range last.Successions {
			inherited[s.Group] = s.At
		}
	}
	own := inventory{attendee: attendee{Member: e.self, ID: r.ID, Address: e.options.Address}, survivors: r.Survivors, era: e.founding.Era, gone: r.Gone}
	for _, id := range e.store.Groups() {
		stored, _ := e.store.Stored(id)
		h := holding{group: id, term: stored.Hard.Term, end: stored.Log.End(), vouched: stored.Log.End()}
		if h.end.Before(stored.Hard.Floor) {
			h.vouched = stored.Hard.Floor
		}
		if canGoOnFrom(&stored.Log, stored.Snapshot) {
			h.config, h.inherited = stored.Log.ConfigAt(stored.Log.Last).Config, h.end.Index > 0 && inherited[id] == h.end
		}
		own.holdings = append(own.holdings, h)
	}
	return own
}

func appendInventory(b []byte, in inventory) []byte {
	b = wire.AppendBytes(wire.AppendInt(raft.AppendMember(b, in.Member), in.ID), []byte(in.Address))
	b = wire.AppendList(wire.AppendInt(wire.AppendList(b, in.survivors, wire.AppendInt), in.era), in.gone, raft.AppendMember)
	return wire.AppendList(b, in.holdings, func(b []byte, h holding) []byte {
		b = wire.AppendInt(wire.AppendInt(b, h.group), h.term)
		b = raft.AppendPosition(raft.AppendPosition(b, h.end), h.vouched)
		return wire.AppendBool(raft.AppendConfig(b, h.config), h.inherited)
	})
}

func readInventory(r *wire.Reader) inventory {
	return inventory{
		attendee:  attendee{Member: raft.ReadMember(r), ID: wire.Int[uint64](r), Address: string(r.Bytes())},
		survivors: wire.List(r, wire.Int[raft.NodeID]),
		era:       wire.Int[int](r),
		gone:      wire.List(r, raft.ReadMember),
		holdings: wire.List(r, func(r *wire.Reader) holding {
			return holding{
				group: wire.Int[raft.GroupID](r), term: wire.Int[raft.Term](r), end: raft.ReadPosition(r), vouched: raft.ReadPosition(r),
				config: raft.ReadConfig(r), inherited: r.Bool(),
			}
		}),
	}
}

// startReplicas starts the directory, unless a reunion must come first.
func (e *Engine) startReplicas() {
	if s := e.founding.Settlement; s != nil {
		e.obey(s)
	}
	if e.founding.Reunion != nil && !e.options.Offline {
		election := e.options.Timing.Election
		e.meeting = &meeting{inventories: map[raft.NodeID]inventory{}, decideAt: e.now + election, remindAt: e.now + 10*election}
	} else {
		e.meeting = nil
		e.directory.start()
	}
	if e.meeting != nil || e.directory.awaitsSettlement() {
		e.updatePeers()
	}
}

// survivorAddresses stand in for the directory's while that cannot be relied on.
func (e *Engine) survivorAddresses() map[raft.NodeID]string {
	addresses := map[raft.NodeID]string{}
	if e.meeting != nil {
		maps.Copy(addresses, e.founding.Reunion.Addresses)
	} else if e.directory.awaitsSettlement() {
		for _, a := range e.founding.Settlement.Attendees {
			addresses[a.Node] = a.Address
		}
	}
	maps.DeleteFunc(addresses, func(_ raft.NodeID, address string) bool { return address == "" })
	return addresses
}

// attendReunion runs at each tick.
func (e *Engine) attendReunion() {
	m := e.meeting
	if m == nil || m.storing || e.renewing {
		return
	}
	survivors := e.founding.Reunion.Survivors
	awaited := survivors[:1]
	if survivors[0] == e.self.Node {
		if l := e.uninvited(); l != nil {
			l.warn("the recovery waits, since a peer that is not among the survivors is up with its data: stop all nodes and recover each with the same list, or stop that peer and restart this node to give it up", "survivors", survivors)
			m.disputed = true
		}
		if m.disputed {
			return
		}
		if awaited = without(survivors[1:], slices.Collect(maps.Keys(m.inventories))); len(awaited) == 0 {
			if e.now >= m.decideAt {
				e.decideSettlement()
			}
			return
		}
	} else if l := e.findLink(survivors[0]); l != nil && l.up && e.now >= m.sendAt {
		m.sendAt = e.now + e.options.Timing.Election/2
		l.sendBytes(itemInventory, 0, appendInventory(nil, e.takeInventory()))
	}
	if e.now >= m.remindAt {
		m.remindAt = e.now + 60*e.options.Timing.Election
		e.logger.Warn("the recovery waits for other survivors: recover each with the same list of survivors, and start it",
			"waiting_for", awaited, "survivors", survivors)
	}
}

// uninvited returns a peer that shows the list of survivors to be wrong. To go on could split the cluster.
func (e *Engine) uninvited() *link {
	for _, l := range e.links {
		if l.up && l.hasData && !slices.Contains(e.founding.Reunion.Survivors, l.node) {
			return l
		}
	}
	return nil
}

func (e *Engine) decideSettlement() {
	all := []inventory{e.takeInventory()}
	for _, node := range e.founding.Reunion.Survivors[1:] {
		all = append(all, e.meeting.inventories[node])
	}
	if s := settle(all); slices.Contains(s.Held, DirectoryGroup) {
		e.accept(s)
	} else {
		e.fail(errors.New("no survivor has a copy of the cluster's metadata, so it cannot be recovered"))
	}
}

func (e *Engine) onInventory(l *link, body *wire.Reader) {
	in, f := readInventory(body), e.founding
	switch {
	case body.Err() != nil:
	case f.Reunion == nil && f.Settlement != nil && f.Settlement.includes(in.Member, in.ID):
		l.sendBytes(itemSettlement, 0, mustMarshal(f.Settlement))
	case e.meeting == nil || !slices.Equal(in.survivors, f.Reunion.Survivors):
		l.warn("a peer waits for a recovery that this node has no part in: stop all survivors, and recover each with the same list", "theirs", in.survivors)
	default:
		e.meeting.inventories[l.node] = in
		e.attendReunion()
	}
}

func (e *Engine) onSettlement(body *wire.Reader) {
	s := &settlement{}
	if json.Unmarshal(body.Rest(), s) != nil {
		body.Fail()
	} else if e.meeting != nil && !e.meeting.storing && s.includes(e.self, e.founding.Reunion.ID) {
		e.accept(s)
	}
}

func (e *Engine) accept(s *settlement) {
	f := e.founding
	f.Reunion, f.Settlement, f.Era, f.Branch, f.Gone = nil, s, s.Era, s.id(), union(f.Gone, s.Gone)
	e.meeting.storing = true
	e.store.SaveFounding(mustMarshal(f), func() {
		if e.err == nil {
			e.logger.Info("the survivors have agreed how to go on", "groups_without_a_majority", len(s.Successions))
			e.noteRecovery(s, e.founding.Gone)
			e.founding, e.changed = f, true
			e.startReplicas()
		}
	})
}

func union[T comparable](items, more []T) []T {
	items = slices.Clone(items)
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

package sim

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// commandHistory is a library group's applied commands, and what proposers were told.
type commandHistory struct {
	proposals []*proposal
	// results holds the state after each applied command.
	results map[raft.Index]uint32
	keys    map[string]raft.Index
}

type proposal struct {
	key      string
	proposer *watchedReplica
	// index is where it was applied, or zero.
	index          raft.Index
	ended, refused bool
}

// A chain is a state machine whose state is a checksum of every command so far.
type chain struct {
	watched *watchedReplica
	Index   raft.Index
	Sum     uint32
}

// A command starts with its number, and a snapshot with the chain's fields and its padding.
const serialBytes, fieldBytes, maxPadding = 4, 12, 1500

func (c *chain) Apply(commands []command.Command) error {
	w, group := c.watched.process.node.world, c.watched.history
	h := &group.commands
	for i, applied := range commands {
		if applied.Index <= c.Index {
			w.violate("each entry once", "group %d: a machine at %d is given %d", group.id, c.Index, applied.Index)
		}
		c.Index, c.Sum = applied.Index, crc32.Update(c.Sum, crc32.IEEETable, applied.Data)
		if user := c.watched.user; user != nil {
			result, err := user.Apply(uint64(c.Index), applied.Data[serialBytes:])
			if err != nil {
				return err
			}
			c.Sum = crc32.Update(c.Sum, crc32.IEEETable, result)
		}
		commands[i].Result = binary.BigEndian.AppendUint32(nil, c.Sum)
		if known, seen := h.results[c.Index]; seen && known != c.Sum {
			w.violate("equal state at equal index", "group %d: the result on node %d differs at %d", group.id, c.watched.process.node.ID, c.Index)
		}
		p := h.proposals[binary.BigEndian.Uint32(applied.Data)]
		first, keyUsed := h.keys[p.key]
		switch {
		case p.refused:
			w.violate("not committed never appears", "group %d: the command at %d was called not committed", group.id, c.Index)
		case (p.index != 0 && p.index != c.Index) || (keyUsed && first != c.Index):
			w.violate("each command once", "group %d: the command at %d was applied at %d too", group.id, c.Index, max(p.index, first))
		case p.key != "":
			h.keys[p.key] = c.Index
		}
		p.index, h.results[c.Index] = c.Index, c.Sum
	}
	return nil
}

func (c *chain) Snapshot() (func(io.Writer) error, error) {
	// The padding makes a copy take several pieces.
	state := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(c.Index)), c.Sum)
	own := engine.WriteBytes(append(state, make([]byte, c.Sum%maxPadding)...))
	if c.watched.user == nil {
		return own, nil
	}
	users, err := c.watched.user.Snapshot()
	return func(w io.Writer) error { return errors.Join(own(w), users(w)) }, err
}

func (c *chain) Restore(index raft.Index, snapshot io.Reader) error {
	var fields [fieldBytes]byte
	if _, err := io.ReadFull(snapshot, fields[:]); err != nil {
		return err
	}
	sum := binary.BigEndian.Uint32(fields[8:])
	if _, err := io.CopyN(io.Discard, snapshot, int64(sum%maxPadding)); err != nil {
		return err
	}
	if c.Index, c.Sum = raft.Index(binary.BigEndian.Uint64(fields[:])), sum; c.watched.user == nil {
		return nil
	}
	return c.watched.user.Restore(uint64(index), snapshot)
}

func retainsLog(group raft.GroupID) bool { return group%3 == 0 }

// openCommands gives every other library group a machine that outlives its process.
func (r *watchedReplica) openCommands() {
	n, h := r.process.node, r.history
	if h.commands.results == nil {
		h.commands.results, h.commands.keys = map[raft.Index]uint32{}, map[string]raft.Index{}
	}
	state, options := &chain{watched: r}, command.Options{}
	options.RetainLog = retainsLog(h.id)
	if workload := n.world.workload; workload != nil {
		r.user = workload.New()
	} else if options.OnDisk = h.id%2 == 0; options.OnDisk {
		if kept := n.states[h.id]; kept != nil {
			state.Index, state.Sum, options.Applied = kept.Index, kept.Sum, kept.Index
			n.world.Reached["machine resumed from its own disk"]++
		}
		n.states[h.id] = state
	}
	r.commands = command.Open(r.replica)
	if err := r.commands.Attach(command.NewMachine(state, options)); err != nil {
		n.world.violate("a node restarts", "group %d on node %d: %v", h.id, n.ID, err)
	}
}

func (r *watchedReplica) propose(key string, padding int, done func(error)) *command.Proposal {
	w, h, p := r.process.node.world, &r.history.commands, &proposal{key: key, proposer: r}
	data := append(binary.BigEndian.AppendUint32(nil, uint32(len(h.proposals))), make([]byte, padding)...)
	if w.workload != nil {
		data = append(data[:serialBytes], w.workload.Command(w.rand)...)
	}
	w.largestWrite = max(w.largestWrite, len(data))
	h.proposals = append(h.proposals, p)
	sent := &command.Proposal{Waiter: command.WaiterFunc(func(outcome command.Outcome) {
		w.checkOutcome(r.history, p, outcome)
		done(outcome.Err)
	})}
	r.commands.Propose(sent, key, data)
	return sent
}

func (w *World) checkOutcome(group *history, p *proposal, outcome command.Outcome) {
	h := &group.commands
	if p.ended {
		w.violate("a write ends once", "group %d: a proposal ends again, with %v", group.id, outcome.Err)
	}
	p.ended, p.refused = true, errors.Is(outcome.Err, engine.ErrNotCommitted)
	switch {
	case p.refused && p.index != 0:
		w.violate("not committed never appears", "group %d: the command at %d is called not committed", group.id, p.index)
	case p.refused:
		w.Reached["command not committed"]++
	case errors.Is(outcome.Err, engine.ErrOutcomeUnknown):
		w.Reached["outcome unknown"]++
	default:
		index := max(p.index, h.keys[p.key])
		forgotten := errors.Is(outcome.Err, command.ErrResultForgotten)
		if index == 0 || outcome.Index != index || (!forgotten && binary.BigEndian.Uint32(outcome.Result) != h.results[index]) {
			w.violate("acknowledged stays", "group %d: a command at %d is acknowledged with %+v", group.id, index, outcome)
		}
		if group.acknowledged = max(group.acknowledged, index); p.index == 0 {
			w.Reached["repeated key given its first index"]++
		}
		w.Reached["command acknowledged"]++
	}
}

// proposeSome proposes a few commands, some with a key that is often used
// again, and now and then gives up on one.
func (r *run) proposeSome(watched *watchedReplica) {
	if watched.commands == nil {
		return
	}
	h := &watched.history.commands
	for range 1 + r.rand.IntN(4) {
		key, serial := "", len(h.proposals)
		if r.rand.IntN(4) == 0 {
			key = fmt.Sprint(serial/16 - r.rand.IntN(3))
		}
		if sent := watched.propose(key, r.padding(), func(error) {}); r.rand.IntN(16) == 0 {
			r.After(r.between(10*time.Microsecond, time.Second), func() {
				if err := sent.Withdraw(context.Canceled); err != nil {
					r.checkOutcome(watched.history, h.proposals[serial], command.Outcome{Err: err})
				}
			})
		}
	}
}

func (r *run) checkProposalsEnded() {
	r.Await("every proposal to end", 2*progressLimit, func() bool {
		return !slices.ContainsFunc(r.live, func(group raft.GroupID) bool {
			return slices.ContainsFunc(r.history(group).commands.proposals, func(p *proposal) bool { return !p.ended && p.proposer.process.alive() })
		})
	})
}

func (r *run) createCommandGroup() {
	r.names++
	name, order := fmt.Sprint("group", r.names), r.rand.Perm(len(r.nodes))
	var plan engine.Plan
	for _, i := range order[:r.minVoters+r.rand.IntN(len(order)-r.minVoters+1)] {
		plan.Voters = append(plan.Voters, r.nodes[i].ID)
	}
	r.insist(func(n *Node, done func(error)) {
		n.Do(func(e *engine.Engine) {
			e.CreateGroup(name, plan, false, adminTimeout, func(err error) {
				if g, _ := e.Directory().Group(name); err == nil && !slices.Contains(r.live, g.ID) {
					r.live = append(r.live, g.ID)
				}
				done(err)
			})
		})
	})
}

// Propose proposes a command through this node's replica of a library group.
func (n *Node) Propose(group raft.GroupID, done func(error)) {
	n.Do(func(*engine.Engine) { n.process.find(group).propose("", 0, done) })
}

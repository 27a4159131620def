package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A run has one bad disk, which alone loses synced data. That keeps the loss to
// a minority of every group, which is all that the product promises to survive.

// mayLoseData reports whether every group, now and later, can spare the bad disk.
// A node that lists only itself is spared, as it would rightly found a new cluster.
func (r *run) mayLoseData() bool {
	r.sturdy = r.sturdy || (r.minVoters >= 3 && (r.config.Founders > 1 || r.bad.ID > 1) && r.whole())
	return r.sturdy
}

func (r *run) wipe(*Node) {
	if r.mayLoseData() {
		r.Reached["disk wiped"]++
		r.bad.Wipe()
	}
}

func (r *run) rot(*Node) {
	if !r.mayLoseData() {
		return
	}
	names, _ := r.bad.disk.List()
	for range 1 + r.rand.IntN(8) {
		if len(names) == 0 {
			return
		}
		r.spoil(pick(r.World, names...))
	}
}

// spoil flips one bit of a file or, now and then, bits all along a stretch of it.
func (r *run) spoil(name string) {
	bits := 8 * r.bad.disk.FileBytes(name)
	if bits == 0 {
		return
	}
	bit := r.rand.Int64N(bits)
	for range pick(r.World, 1, 1, 1, 64) {
		if bit < bits && r.bad.FlipBit(name, bit) {
			r.Reached["bit flipped"]++
		}
		bit += 1 + r.rand.Int64N(1024)
	}
}

// recentWrites are a disk's writes since before its last few rounds.
type recentWrites struct {
	writes []vfs.Op
	// rounds holds len(writes) at each sync of the journal.
	rounds []int
}

const recentRounds = 5

func (w *recentWrites) note(op vfs.Op) {
	switch {
	case op.Kind == vfs.OpWrite:
		w.writes = append(w.writes, op)
	case op.Kind == vfs.OpSync && strings.HasPrefix(op.Name, "journal"):
		if w.rounds = append(w.rounds, len(w.writes)); len(w.rounds) > recentRounds {
			old := w.rounds[0]
			w.writes, w.rounds = w.writes[old:], w.rounds[1:]
			for i := range w.rounds {
				w.rounds[i] -= old
			}
		}
	}
}

// FlipBit damages a file, and reports whether it did. It spares the latest
// writes, since damage to the very last looks like a torn write to any store.
func (n *Node) FlipBit(name string, bit int64) bool {
	recent := slices.ContainsFunc(n.recent.writes, func(op vfs.Op) bool {
		return op.Name == name && op.Offset <= bit/8 && bit/8 < op.Offset+int64(op.Bytes)
	})
	if recent || !n.disk.FlipBit(name, bit) {
		return false
	}
	n.world.note("flip bit %d of %s on node %d", bit, name, n.ID)
	n.damaged = true
	return true
}

// Disk returns the node's disk.
func (n *Node) Disk() *vfs.Memory { return n.disk }

// Fill leaves so many bytes free on the node's disk. A negative number frees it all.
func (n *Node) Fill(free int64) {
	n.world.note("node %d has %d bytes free", n.ID, free)
	if free < 0 {
		n.disk.SetCapacity(0)
	} else {
		n.disk.SetCapacity(n.disk.UsedBytes() + free + 1)
	}
}

func (r *run) fill(n *Node) {
	r.Reached["disk filled"]++
	n.Fill(pick(r.World, 0, r.rand.Int64N(4*int64(r.config.Store.ReserveBytes))))
	r.After(r.faultLength(), func() { n.Fill(-1) })
}

// A Backup is a copy of a node's disk.
type Backup struct {
	disk   *vfs.Memory
	states map[raft.GroupID]*chain
}

// Backup copies what is durable on the node's disk.
func (n *Node) Backup() Backup {
	b := Backup{disk: n.disk.Clone(), states: map[raft.GroupID]*chain{}}
	b.disk.Crash(nil)
	b.disk.SetCapacity(0)
	for group, state := range maps.All(n.states) {
		b.states[group] = new(*state)
	}
	return b
}

// PutBack cuts the power, and gives the node an older copy of its disk.
func (n *Node) PutBack(b Backup) {
	n.CutPower()
	n.world.note("put an older disk back on node %d", n.ID)
	n.insertDisk(b.disk)
	n.states = b.states
	for _, h := range n.world.groups {
		maps.DeleteFunc(h.promises, func(m raft.Member, _ *promise) bool { return m.Node == n.ID })
	}
}

// rollBack holds other faults off around the moment of putting back, since only
// a peer that remembers the newer disk can notice.
func (r *run) rollBack(*Node) {
	if !r.mayLoseData() || !r.bad.Up() || r.rollingBack {
		return
	}
	backup, self := r.bad.Backup(), r.bad.Engine().Self()
	r.bad.Kill()
	r.rollingBack = true
	r.After(r.faultLength(), func() {
		weather := r.network.weather
		r.calm()
		resume := func() {
			if r.rollingBack = false; !r.healing {
				r.calmed, r.network.weather = false, weather
			}
		}
		r.After(4*time.Second, func() {
			if r.healing || !r.whole() || r.bad.Engine().Self() != self {
				resume()
				return
			}
			r.bad.PutBack(backup)
			r.bad.Start()
			r.After(time.Second, func() {
				if r.bad.Up() && r.bad.Engine().Self() == self {
					r.violate("an older disk is noticed", "node %d is still %v", r.bad.ID, self)
				}
				r.Reached["older disk put back"]++
				resume()
			})
		})
	})
}

package sim

import (
	"io"
	"math/rand/v2"
	"slices"
)

// A UserMachine is a state machine to run in each library group, beside the simulator's own.
type UserMachine interface {
	Apply(index uint64, command []byte) (result []byte, err error)
	Snapshot() (write func(io.Writer) error, err error)
	Restore(index uint64, snapshot io.Reader) error
}

// A Workload brings a user's machine and commands into a run.
type Workload struct {
	New     func() UserMachine
	Command func(*rand.Rand) []byte
	// Check is given the machines of a group's members, once all are at the same index.
	Check func([]UserMachine) error
}

func (r *run) checkUserMachines() {
	for _, group := range r.live {
		var machines []UserMachine
		for _, n := range r.nodes {
			if watched := n.process.find(group); watched != nil && watched.user != nil {
				machines = append(machines, watched.user)
			}
		}
		if len(machines) == 0 {
			continue
		}
		if err := r.workload.Check(slices.Clip(machines)); err != nil {
			r.violate("equal state at equal index", "group %d: %v", group, err)
		}
	}
}

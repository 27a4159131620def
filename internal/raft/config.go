package raft

import (
	"fmt"
	"slices"

	"github.com/quorlog/quorlog/internal/wire"
)

// A Config is a group's membership. Its slices never change once it is in use.
type Config struct {
	// Voters elect and commit. Their order is their rank: the first campaigns first.
	Voters []Member
	// Outgoing holds the old voters during a joint change, when every
	// decision needs a majority of them as well.
	Outgoing []Member
	// Learners receive the log and count for nothing.
	Learners []Member
	// Generation numbers the host's plan that this membership serves, so that
	// a leader with an older plan does not undo it.
	Generation uint64
}

// IsVoter reports whether m counts toward either majority.
func (c Config) IsVoter(m Member) bool {
	return slices.Contains(c.Voters, m) || slices.Contains(c.Outgoing, m)
}

// Contains reports whether m is a voter or a learner.
func (c Config) Contains(m Member) bool { return c.IsVoter(m) || slices.Contains(c.Learners, m) }

func (c Config) hasVoters() bool { return len(c.Voters) > 0 }

// IsJoint reports whether a change of voters is under way.
func (c Config) IsJoint() bool { return len(c.Outgoing) > 0 }

// Members returns each voter and learner once.
func (c Config) Members() []Member {
	var members []Member
	for _, m := range slices.Concat(c.Voters, c.Outgoing, c.Learners) {
		if !slices.Contains(members, m) {
			members = append(members, m)
		}
	}
	return members
}

func (c Config) String() string {
	return fmt.Sprintf("voters %v outgoing %v learners %v", c.Voters, c.Outgoing, c.Learners)
}

// AppendConfig appends the encoding of c, which is also a KindConfig payload.
func AppendConfig(b []byte, c Config) []byte {
	b = wire.AppendList(b, c.Voters, AppendMember)
	b = wire.AppendList(b, c.Outgoing, AppendMember)
	b = wire.AppendList(b, c.Learners, AppendMember)
	return wire.AppendInt(b, c.Generation)
}

// ReadConfig reads what AppendConfig wrote.
func ReadConfig(r *wire.Reader) Config {
	return Config{
		Voters:     wire.List(r, ReadMember),
		Outgoing:   wire.List(r, ReadMember),
		Learners:   wire.List(r, ReadMember),
		Generation: wire.Int[uint64](r),
	}
}

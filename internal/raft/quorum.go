package raft

import "slices"

// quorumValue returns the greatest value that a majority of the voters, and
// of the outgoing voters, has reached.
func (r *Raft) quorumValue(value func(Member) uint64) uint64 {
	config := r.Config()
	reached := r.majorityValue(config.Voters, value)
	if config.IsJoint() {
		reached = min(reached, r.majorityValue(config.Outgoing, value))
	}
	return reached
}

func (r *Raft) majorityValue(voters []Member, value func(Member) uint64) uint64 {
	if len(voters) == 0 {
		return 0
	}
	values := make([]uint64, 0, 8)
	for _, m := range voters {
		values = append(values, value(m))
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// LacksMajority reports whether the voters, or the outgoing voters, have no majority without some members.
func (c Config) LacksMajority(gone []Member) bool {
	return slices.ContainsFunc([][]Member{c.Voters, c.Outgoing}, func(voters []Member) bool {
		left := slices.DeleteFunc(slices.Clone(voters), func(m Member) bool { return slices.Contains(gone, m) })
		return len(voters) > 0 && 2*len(left) <= len(voters)
	})
}

// hasQuorum reports whether the members that agree can decide for the group.
func (r *Raft) hasQuorum(agrees func(Member) bool) bool {
	return r.quorumValue(func(m Member) uint64 {
		if agrees(m) {
			return 1
		}
		return 0
	}) == 1
}

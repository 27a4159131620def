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

// majorityValue needs a majority of voters or, if too many are gone for good
// to leave one, every voter that remains. All of those must then agree on a
// leader, so the longest surviving log wins.
func (r *Raft) majorityValue(voters []Member, value func(Member) uint64) uint64 {
	values := make([]uint64, 0, 8)
	for _, m := range voters {
		if !slices.Contains(r.options.Gone, m) {
			values = append(values, value(m))
		}
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[max(len(values)-(len(voters)/2+1), 0)]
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

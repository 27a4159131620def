// Package command is the library's layer on an engine replica: proposals from
// any member, applied once however often they are sent; callers' keys; and
// state machines that resume from their own disk.
//
// Like the engine it has no clock or goroutine, and everything runs on the
// engine's goroutine unless it says otherwise:
//
//	r := command.Open(replica)                    // for every replica, in App.Opened
//	err := r.Attach(command.NewMachine(state, options))
//	r.Propose(&command.Proposal{Waiter: w}, key, data)
//
// # Applied once
//
// A proposer tags each command with its random session and a rising sequence
// number, and sends its queue in order, bound to one term. That term's leader
// remembers the last number that it took from each session, so it appends
// nothing twice, and no other leader appends it at all. The proposer learns the
// outcome from its own log: either it applies the command, or it applies an
// entry of a later term first, which proves that the command will never commit.
// Only then does it send the command to another leader. So no table of sessions
// is replicated.
package command

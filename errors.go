package quorlog

import (
	"errors"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/store"
)

// Every write that fails, a change of membership or of groups included, is
// exactly one of these for [errors.Is]. It matches its cause too, such as the
// context's error.
var (
	// ErrNotCommitted means that the write has not taken effect and never
	// will. It is safe to make it again.
	ErrNotCommitted = engine.ErrNotCommitted
	// ErrOutcomeUnknown means that the write may have taken effect, or may yet.
	// A command is safe to propose again only with [Group.ProposeOnce].
	ErrOutcomeUnknown = engine.ErrOutcomeUnknown
)

// Causes of failure, for [errors.Is].
var (
	// ErrNoLeader means that no leader answered in time.
	ErrNoLeader = engine.ErrNoLeader
	// ErrBehind means that the leader confirmed a [Group.Barrier], but this member did not apply that far in time.
	ErrBehind = engine.ErrBehind
	// ErrDiskFull means that too many of the group's disks are nearly full to take a write.
	ErrDiskFull = engine.ErrDiskFull
	// ErrClosed means that the node has been closed.
	ErrClosed = engine.ErrStopped
	// ErrNotMember means that this node is not, or is no longer, a member of the group.
	ErrNotMember = engine.ErrRemoved
	// ErrDeleted means that the group has been deleted.
	ErrDeleted = engine.ErrDeleted
	// ErrGroupExists refuses to import a group under a name that is taken.
	ErrGroupExists = engine.ErrAlreadyFounded
	// ErrNoGroup means that no group has the name.
	ErrNoGroup = errors.New("no such group")
	// ErrTooLarge refuses a command over [MaxCommandBytes] or a key over [MaxKeyBytes].
	ErrTooLarge = errors.New("too large")
	// ErrTrimmed means that a snapshot has replaced the entries asked for. See [RetainLog].
	ErrTrimmed = store.ErrTrimmed
)

// ErrResultForgotten is not a failed write. [Group.ProposeOnce] returns it when
// the key's command was applied before and its result is no longer held.
var ErrResultForgotten = command.ErrResultForgotten

// judged makes a failed write of an error that may have come from waiting for one.
func judged(err error) error {
	if err == nil || errors.Is(err, ErrNotCommitted) || errors.Is(err, ErrOutcomeUnknown) {
		return err
	}
	return command.OutcomeUnknown(err)
}

func notCommitted(cause error) error { return command.NotCommitted(cause) }

package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

var (
	// ErrLocked reports a directory that another process has open.
	ErrLocked = vfs.ErrLocked
	// ErrForeignDirectory reports a directory that holds someone else's files.
	ErrForeignDirectory = errors.New("not empty, and not Quorlog's: choose an empty or new directory")
	// ErrNewerFormat reports a directory that a later version wrote.
	ErrNewerFormat = errors.New("written by a newer version of Quorlog: run that version")
	// ErrTrimmed reports a read of entries that were discarded from the front of the log.
	ErrTrimmed = errors.New("the entries were trimmed from the log")
	// ErrPastEnd reports a read of entries that the log does not hold yet.
	ErrPastEnd = errors.New("the entries are past the end of the log")
)

// A WrongNodeError reports a directory that belongs to another node.
type WrongNodeError struct {
	Owner, Opener raft.NodeID
}

func (e *WrongNodeError) Error() string {
	return fmt.Sprintf("belongs to node %d, not node %d: start it as node %[1]d, or give node %[2]d its own directory", e.Owner, e.Opener)
}

// A DamageError reports synced data that is missing or fails its checksum.
type DamageError struct {
	File    string
	Problem string
	// Group is set if the damage is to one group's entries or snapshot.
	Group raft.GroupID
	// From and Through are the entries that cannot be read, or zero.
	From, Through raft.Index
}

func (e *DamageError) Error() string {
	problem := e.Problem
	if e.From > 0 {
		problem = fmt.Sprintf("group %d, entries %d to %d: %s", e.Group, e.From, e.Through, problem)
	}
	return fmt.Sprintf("file %s is damaged (%s): check the disk; if the other replicas are healthy, move the directory aside and restart the node empty", e.File, problem)
}

const (
	problemChecksum = "wrong checksum"
	problemMissing  = "it is missing"
)

// asDamage returns damage, with its problem filled in, if err says that stored
// bytes are gone. Other failures, such as too many open files, pass unchanged.
func asDamage(err error, damage DamageError) error {
	switch {
	case errors.Is(err, errChecksum):
		damage.Problem = problemChecksum
	case errors.Is(err, fs.ErrNotExist):
		damage.Problem = problemMissing
	case errors.Is(err, io.EOF):
		damage.Problem = "it is cut short"
	case errors.Is(err, syscall.EIO):
		damage.Problem = "the disk cannot read it"
	default:
		return err
	}
	return &damage
}

var errChecksum = errors.New(problemChecksum)

// isAbsent reports whether err says that the bytes asked for were never written.
func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) }

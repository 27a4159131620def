package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
	"github.com/quorlog/quorlog/internal/wire"
)

var (
	// ErrLocked reports a directory that another process has open.
	ErrLocked = vfs.ErrLocked
	// ErrForeignDirectory reports a directory that holds someone else's files.
	ErrForeignDirectory = errors.New("not empty, and not Quorlog's: choose an empty or new directory")
	// ErrDiskFull reports a write that found no space.
	ErrDiskFull = errors.New("the disk is full: free some space on it")
	// ErrTrimmed reports a read of entries that were discarded from the front of the log.
	ErrTrimmed = errors.New("the entries were trimmed from the log")
	// ErrPastEnd reports a read of entries that the log does not hold yet.
	ErrPastEnd = errors.New("the entries are past the end of the log")
)

// formatVersion is in every file. That of the identity stands for all that the
// directory holds, the state machines' entries too: see docs/storage.md.
const formatVersion = 1

// checkVersion is for the version in a record that has passed its checksum.
func checkVersion(file string, version uint32) error {
	if version > formatVersion {
		return wire.Unknown("version %d of file %s", version, file)
	}
	return nil
}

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
	remedy := "if the other replicas are healthy, move the directory aside and restart the node empty"
	if _, isData := parseFileID(e.File); isData || e.From > 0 {
		remedy = "another replica that has a good copy will repair it"
	}
	return fmt.Sprintf("file %s is damaged (%s): check the disk; %s", e.File, problem, remedy)
}

const (
	problemChecksum   = "wrong checksum"
	problemMissing    = "it is missing"
	problemUnreadable = "the disk cannot read it"
	problemKnown      = "not repaired yet"
)

// problemOf says in what way err shows that stored bytes are gone. Other
// failures, such as too many open files, give "".
func problemOf(err error) string {
	switch {
	case errors.Is(err, errChecksum):
		return problemChecksum
	case errors.Is(err, fs.ErrNotExist):
		return problemMissing
	case errors.Is(err, io.EOF):
		return "it is cut short"
	case errors.Is(err, syscall.EIO):
		return problemUnreadable
	}
	return ""
}

// asDamage returns damage with its problem filled in, or else err unchanged.
func asDamage(err error, damage DamageError) error {
	if damage.Problem = problemOf(err); damage.Problem == "" {
		return err
	}
	return &damage
}

// asDiskFull marks a lack of space as ErrDiskFull, which a job may try again. A sync's error must never get here.
func asDiskFull(err error) error {
	if (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) && !errors.Is(err, ErrDiskFull) {
		return fmt.Errorf("%w (%w)", ErrDiskFull, err)
	}
	return err
}

var errChecksum = errors.New(problemChecksum)

// isAbsent reports whether err says that the bytes asked for were never written.
func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) }

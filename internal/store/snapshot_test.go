package store

import (
	"bytes"
	"errors"
	"io"
	"syscall"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

func TestSnapshotReadsBackAtAnyOffset(t *testing.T) {
	const transfer = blocksPerTransfer * blockContentBytes
	for _, size := range []int{0, 1, blockContentBytes, blockContentBytes + 1, transfer, 2*transfer + 5} {
		n := startNode(t, tiny)
		n.writeSnapshot(1, raft.Write{}, raft.Position{Term: 1, Index: 9}, size)
		n.settle()
		n.crash()
		reader, want := n.OpenSnapshot(1), n.world()[1].snapshot
		for range 20 {
			offset, b := n.rng.IntN(size+1), make([]byte, 1+n.rng.IntN(3*blockBytes))
			got, err := reader.ReadAt(b, int64(offset))
			if !bytes.Equal(b[:got], want[offset:min(size, offset+len(b))]) || errors.Is(err, io.EOF) != (got < len(b)) {
				t.Fatalf("%d bytes at %d of %d: got %d and %v", len(b), offset, size, got, err)
			}
		}
	}
}

func TestOpenSnapshotOutlivesItsGroup(t *testing.T) {
	n := startNode(t, tiny)
	n.writeSnapshot(1, raft.Write{}, raft.Position{}, 100)
	reader, want := n.OpenSnapshot(1), n.world()[1].snapshot
	n.writeSnapshot(1, raft.Write{}, raft.Position{}, 200)
	n.delete(1)
	n.settle()
	if got, err := readSnapshot(reader); err != nil || !bytes.Equal(got, want) || len(n.files(".snapshot")) != 1 {
		t.Fatalf("got %d bytes and %v, with files %v", len(got), err, n.files(".snapshot"))
	}
	reader.Close()
	n.checkAtRest()
}

func TestUnusedSnapshotLeavesNothing(t *testing.T) {
	finish := func(w *SnapshotWriter) {
		if _, _, err := w.Finish(); err != nil {
			t.Fatal(err)
		}
	}
	for name, end := range map[string]func(*node, *SnapshotWriter){
		"aborted":              func(_ *node, w *SnapshotWriter) { w.Abort() },
		"finished and aborted": func(_ *node, w *SnapshotWriter) { finish(w); w.Abort() },
		"orphaned":             func(n *node, w *SnapshotWriter) { finish(w); n.crash() },
		"out of space": func(n *node, w *SnapshotWriter) {
			n.fs.SetCapacity(n.fs.UsedBytes())
			if _, _, err := w.Finish(); !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("got %v, want ENOSPC", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, tiny)
			writer := n.NewSnapshot(1)
			if _, err := writer.Write(n.payload(transferBytes + 5000)); err != nil {
				t.Fatal(err)
			}
			end(n, writer)
			n.append(1, 1, 10)
			n.checkAtRest()
		})
	}
}

func TestASingleReadOfASnapshotIsOneTransfer(t *testing.T) {
	n := startNode(t, tiny)
	n.writeSnapshot(1, raft.Write{}, raft.Position{}, 2*transferBytes)
	n.settle()
	reads := 0
	n.fs.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpRead {
			reads++
		}
		return nil
	})
	reader, b := n.OpenSnapshot(1), make([]byte, 10*blockBytes)
	reader.SkipReadAhead()
	if _, err := reader.ReadAt(b, 100_000); err != nil || reads != 1 || !bytes.Equal(b, n.world()[1].snapshot[100_000:][:len(b)]) {
		t.Errorf("it took %d reads, and gave %v or other bytes", reads, err)
	}
}

package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/quorlog/quorlog/bench/writers"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

const fileBytes = 64 << 20

// A replica goes round and round one file, with direct I/O from a huge page. The file is written in full beforehand,
// so that no sync has a length or an extent to record. A growing one goes on past the file's end instead.
type replica struct {
	file         vfs.File
	buffer       []byte
	commandBytes int
	growing      bool
	machine      *writers.Machine
}

func newReplica(spec writers.Spec, node int, machine *writers.Machine) (*replica, error) {
	if spec.CommandBytes > vfs.LargeBufferBytes {
		return nil, fmt.Errorf("a command may have %d bytes at most", vfs.LargeBufferBytes)
	}
	dir, err := vfs.OS(spec.NodeDir(node)).Lock()
	if err != nil {
		return nil, err
	}
	r := &replica{buffer: vfs.LargeBuffers.Get(), commandBytes: spec.CommandBytes, growing: spec.Growing, machine: machine}
	if r.file, err = dir.Create("log"); err != nil {
		return nil, err
	}
	for offset := 0; offset < fileBytes; offset += len(r.buffer) {
		if _, err := r.file.WriteAt(r.buffer, int64(offset)); err != nil {
			return nil, err
		}
	}
	return r, r.file.Sync()
}

// store syncs all the commands that have arrived, says how far it is, and starts again.
func (r *replica) store(from io.Reader, synced func(end int64) error) error {
	buffer := r.buffer
	room := len(buffer) - len(buffer)%r.commandBytes
	for end, offset := int64(0), 0; ; {
		n, err := from.Read(buffer[:room])
		if err != nil {
			return err
		}
		batch := buffer[:roundUp(n, r.commandBytes)]
		if _, err := io.ReadFull(from, batch[n:]); err != nil {
			return err
		}
		sectors := buffer[:roundUp(len(batch), vfs.MaxSectorBytes)]
		if offset+len(sectors) > fileBytes && !r.growing {
			offset = 0
		}
		if _, err := r.file.WriteAt(sectors, int64(offset)); err != nil {
			return err
		}
		if err := r.file.Sync(); err != nil {
			return err
		}
		end, offset = end+int64(len(batch)), offset+len(sectors)
		if err := synced(end); err != nil {
			return err
		}
		for command := range slices.Chunk(batch, r.commandBytes) {
			r.machine.Apply(command)
		}
	}
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

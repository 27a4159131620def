// Command pipeline is the ceiling: it streams commands over TCP to three synced files, and acknowledges each at two.
// It has no terms, indexes, frames, checksums or recovery, and never reads its files or makes new ones.
package main

import (
	"encoding/binary"
	"io"

	"github.com/quorlog/quorlog/bench/writers"
)

func main() { writers.Main("pipeline", start) }

func start(spec writers.Spec, groups []writers.Replicas) (func(int) writers.Write, error) {
	if len(groups) != 1 {
		return nil, writers.ErrOneGroup
	}
	s := newStream()
	for node := range groups[0] {
		r, err := newReplica(spec, node, &groups[0][node])
		if err != nil {
			return nil, err
		}
		if node == 0 {
			writers.Forever(func() error {
				return r.store(s.reader(node), func(end int64) error { s.synced(node, end); return nil })
			})
		} else if err := connect(s, node, r); err != nil {
			return nil, err
		}
	}
	return func(int) writers.Write {
		acknowledged := make(chan struct{}, 1)
		return func(command []byte) error {
			s.append(command, acknowledged)
			<-acknowledged
			return nil
		}
	}, nil
}

// connect feeds a follower over loopback. It answers with how many bytes it has synced.
func connect(s *stream, node int, r *replica) error {
	leader, follower, err := writers.Loopback()
	if err != nil {
		return err
	}
	writers.Forever(func() error { return s.reader(node).sendTo(leader) })
	writers.Forever(func() error {
		var word [8]byte
		return r.store(follower, func(end int64) error {
			_, err := follower.Write(binary.LittleEndian.AppendUint64(word[:0], uint64(end)))
			return err
		})
	})
	writers.Forever(func() error {
		for word := make([]byte, 8); ; {
			if _, err := io.ReadFull(leader, word); err != nil {
				return err
			}
			s.synced(node, int64(binary.LittleEndian.Uint64(word)))
		}
	})
	return nil
}

package quorlog_test

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/quorlog/quorlog"
)

type stateless struct{}

func (stateless) Apply(uint64, []byte) ([]byte, error) { return nil, nil }
func (stateless) Restore(uint64, io.Reader) error      { return nil }

func (stateless) Snapshot() (func(io.Writer) error, error) {
	return func(io.Writer) error { return nil }, nil
}

// BenchmarkPropose runs three nodes in this process, over loopback TCP and synced files.
func BenchmarkPropose(b *testing.B) {
	var groups []*quorlog.Group
	for _, config := range loopbackConfigs(b, 3) {
		config.Dir = b.TempDir()
		_, group := openMember(b, config, stateless{})
		groups = append(groups, group)
	}
	check(b, groups[0].TransferLeadership(b.Context(), 1))
	for i, role := range []string{"leader", "follower"} {
		for _, writers := range []int{1, 64, 1024} {
			b.Run(fmt.Sprintf("%s/writers=%d", role, writers), func(b *testing.B) { benchmarkWriters(b, groups[i], writers) })
		}
	}
}

func benchmarkWriters(b *testing.B, group *quorlog.Group, writers int) {
	b.ReportAllocs()
	var started atomic.Int64
	var running sync.WaitGroup
	ctx, command := b.Context(), make([]byte, 128)
	for range writers {
		running.Go(func() {
			for started.Add(1) <= int64(b.N) {
				if _, err := group.Propose(ctx, command); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
}

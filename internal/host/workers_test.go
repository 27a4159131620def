package host

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestNoJobWaitsForOneThatBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w workers
		var ended atomic.Int64
		w.init(func(done func(), _ bool) { done() })
		defer w.close()
		const blocked = 3 * maxIdleWorkers
		for range 3 { // the later rounds find idle workers
			ended.Store(0)
			release, count := make(chan struct{}), func() { ended.Add(1) }
			for range blocked {
				w.add([]job{{func() { <-release }, count}, {func() {}, count}})
			}
			if synctest.Wait(); ended.Load() != blocked {
				t.Errorf("%d of %d quick jobs ended", ended.Load(), blocked)
			}
			close(release)
			if synctest.Wait(); ended.Load() != 2*blocked || w.idle != maxIdleWorkers {
				t.Errorf("%d of %d jobs ended, and %d workers are idle", ended.Load(), 2*blocked, w.idle)
			}
		}
	})
}

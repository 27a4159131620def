package sim

import (
	"iter"
	"sync"
)

// RunMany runs seeds from options.Seed on, several at a time, and yields each
// seed and its result in order.
func RunMany(options Options, runs uint64, workers int) iter.Seq2[uint64, Result] {
	return func(yield func(uint64, Result) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		// More are queued than run, so that one long run does not idle the other workers.
		var queue []chan Result
		slots, started := make(chan struct{}, workers), uint64(0)
		for done := range runs {
			for ; started < runs && len(queue) < 4*workers; started++ {
				result, one := make(chan Result, 1), options
				one.Seed += started
				queue = append(queue, result)
				running.Go(func() {
					slots <- struct{}{}
					result <- Run(one)
					<-slots
				})
			}
			if !yield(options.Seed+done, <-queue[0]) {
				return
			}
			queue = queue[1:]
		}
	}
}

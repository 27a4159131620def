package host

import "sync"

// maxIdleWorkers bounds the goroutines that wait for jobs. Those that run jobs have no bound here.
const maxIdleWorkers = 16

// A job is blocking work, and what the engine does once that has ended.
type job struct{ work, done func() }

// workers run the engine's jobs. Before a worker starts one, it makes sure that
// another is on its way to the rest. So no job waits for one that blocks, and
// yet a run of quick ones costs one goroutine and no switches.
type workers struct {
	// ended is told whether the worker has nothing else to do.
	ended func(done func(), free bool)

	mu    sync.Mutex
	wake  sync.Cond
	queue []job
	next  int
	idle  int
	// summoned is set while a worker has been woken, and has yet to look at the queue.
	summoned, closed bool
}

func (w *workers) init(ended func(done func(), free bool)) { w.ended, w.wake.L = ended, &w.mu }

func (w *workers) add(jobs []job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next > len(w.queue)/2 {
		waiting := copy(w.queue, w.queue[w.next:])
		clear(w.queue[waiting:])
		w.queue, w.next = w.queue[:waiting], 0
	}
	w.queue = append(w.queue, jobs...)
	w.summon()
}

func (w *workers) summon() {
	if w.summoned || w.next == len(w.queue) {
		return
	}
	if w.summoned = true; w.idle == 0 {
		go w.work()
		return
	}
	w.idle--
	w.wake.Signal()
}

func (w *workers) work() {
	w.mu.Lock()
	for {
		for w.summoned = false; w.next < len(w.queue); w.mu.Lock() {
			j := w.queue[w.next]
			w.queue[w.next], w.next = job{}, w.next+1
			w.summon()
			last := w.next == len(w.queue)
			w.mu.Unlock()
			j.work()
			w.ended(j.done, last)
		}
		if w.closed || w.idle == maxIdleWorkers {
			w.mu.Unlock()
			return
		}
		w.idle++
		w.wake.Wait()
	}
}

// close ends the workers, which must have no jobs.
func (w *workers) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.wake.Broadcast()
}

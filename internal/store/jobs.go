package store

import "errors"

// A Runner does the store's blocking work. Jobs may run at the same time and
// in any order; none waits for another.
type Runner interface {
	// Run calls work off the owner, and afterwards done on the owner. It calls neither before it returns.
	Run(work, done func())
}

// A job changes the disk. One that lacks the space for a write is starved, and
// may be run again. Any other failure stops the store: after a failed sync,
// nothing says what the disk holds, and a second try may falsely succeed.
type job func() error

// tryAll runs jobs, and once all have ended passes then those that were starved.
func (s *Store) tryAll(jobs []job, then func(starved []job)) {
	var state struct {
		left    int
		starved []job
	}
	state.left = len(jobs)
	for _, work := range jobs {
		var err error
		s.run(func() { err = work() }, func() {
			if errors.Is(err, ErrDiskFull) {
				state.starved = append(state.starved, work)
			} else if err != nil {
				s.stop(err)
			}
			if state.left--; state.left == 0 {
				then(state.starved)
			}
		})
	}
}

// runAll calls then once all of jobs have succeeded, unless the store has stopped.
// Each Tick runs the starved ones again.
func (s *Store) runAll(jobs []job, then func()) { s.attempt(jobs, false, then) }

func (s *Store) attempt(jobs []job, again bool, then func()) {
	s.tryAll(jobs, func(starved []job) {
		if again {
			s.space.waiting--
		}
		if len(starved) > 0 {
			s.space.waiting++
			s.space.retries = append(s.space.retries, func() { s.attempt(starved, true, then) })
		} else if s.err == nil {
			then()
		}
	})
}

func (s *Store) stop(cause error) {
	if s.err != nil {
		return
	}
	s.err = s.describe(cause)
	s.options.Failed(s.err)
	for _, waiter := range append(s.round.waiters, s.staged.waiters...) {
		waiter(s.err)
	}
}

func (s *Store) run(work, done func()) {
	s.jobs++
	s.options.Runner.Run(work, func() {
		s.jobs--
		done()
	})
}

func runNow(jobs []job) error {
	for _, work := range jobs {
		if err := work(); err != nil {
			return err
		}
	}
	return nil
}

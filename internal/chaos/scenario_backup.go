//go:build unix

package chaos

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// backedUpBytes is how much a backup holds beside the workload's records.
const backedUpBytes = 1 << 30

// backUpAndRestore demands every record that was acknowledged before the backup began.
func (s *stage) backUpAndRestore(ctx context.Context) error {
	file := filepath.Join(s.Dir, "backup")
	var bulk Topic
	var history History
	var ends map[int32]int64
	return steps(ctx,
		s.starting(1, 2, 3), s.creating(&bulk, "bulk", 4), s.flooding(&bulk, backedUpBytes), s.writing("t", 4), s.commit, s.listing(&ends),
		func(ctx context.Context) error {
			killed := make(chan error, 1)
			time.AfterFunc(300*time.Millisecond, func() { killed <- s.cluster.Kill(2) })
			return errors.Join(s.measure(ctx, "backup", "create", file), <-killed)
		},
		func(ctx context.Context) (err error) {
			s.down = append(s.down, 2)
			history, err = s.finish(ctx)
			s.close()
			s.cluster.Alone = true
			return err
		},
		s.emptying(1), s.emptying(2), s.emptying(3), s.starting(1),
		func(ctx context.Context) error { return s.measure(ctx, "backup", "restore", file) },
		s.stillCommitted, func(ctx context.Context) error { return s.checkHistory(ctx, history.before(ends)) },
		s.writing("after", 4), func(context.Context) error { return os.Remove(file) },
	)
}

func (s *stage) measure(ctx context.Context, args ...string) error {
	_, state, err := s.quorlog(ctx, args...)
	if err == nil && runtime.GOOS == "linux" { // other systems have other units
		s.note("its memory peaked at %d MiB", state.SysUsage().(*syscall.Rusage).Maxrss>>10)
	}
	return err
}

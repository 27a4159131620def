//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// backedUpBytes is how much a backup holds beside the workload's records.
const backedUpBytes = 1 << 30

// loseAMajority demands that what is lost is exactly what the report said may be.
func (s *stage) loseAMajority(ctx context.Context) error {
	var history History
	ends := map[int32]int64{}
	recovery := []string{"node", "recover", "--id", "1", "--data", s.cluster.DataDir(1), "--lost", "2,3"}
	return steps(ctx,
		s.starting(1, 2, 3), s.writing("before", 4), s.commit, s.whole(3),
		s.killing(1), s.progress,
		func(ctx context.Context) (err error) { history, err = s.finish(ctx); return err },
		s.emptying(2), s.emptying(3), s.command(recovery...),
		func(ctx context.Context) error {
			var report struct {
				Losses []struct {
					Topic     string
					Partition int32
					End       int64
				}
			}
			printed, _, err := s.quorlog(ctx, append(recovery, "--accept-loss", "--json")...)
			if err == nil {
				err = json.Unmarshal(printed, &report)
			}
			for _, loss := range report.Losses {
				if loss.Topic == s.topic.Name {
					ends[loss.Partition] = loss.End
				}
			}
			return err
		},
		s.starting(1), s.stillCommitted,
		s.awaiting("finding the ends that were reported", func(ctx context.Context, client *kgo.Client) error {
			found, err := s.ends(ctx, client)
			if err == nil && fmt.Sprint(found) != fmt.Sprint(ends) {
				err = fmt.Errorf("the partitions end at %v, and the report said %v", found, ends)
			}
			return err
		}),
		func(ctx context.Context) error { return s.checkHistory(ctx, history.before(ends)) },
		s.writing("after", 4), s.starting(2, 3), s.whole(3), s.command("node", "list"),
		s.killing(1), s.progress, // the new disks are a majority
	)
}

func (s *stage) ends(ctx context.Context, client *kgo.Client) (map[int32]int64, error) {
	listed, err := kadm.NewClient(client).ListEndOffsets(ctx, s.topic.Name)
	ends := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
	return ends, errors.Join(err, listed.Error())
}

// backUpAndRestore demands every record that was acknowledged before the backup began.
func (s *stage) backUpAndRestore(ctx context.Context) error {
	file := filepath.Join(s.Dir, "backup")
	var bulk Topic
	var history History
	var ends map[int32]int64
	return steps(ctx,
		s.starting(1, 2, 3), s.creating(&bulk, "bulk", 4), s.flooding(&bulk, backedUpBytes), s.writing("t", 4), s.commit,
		s.awaiting("listing the ends", func(ctx context.Context, client *kgo.Client) (err error) { ends, err = s.ends(ctx, client); return err }),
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

// flooding writes about so many bytes to a topic.
func (s *stage) flooding(topic *Topic, bytes int64) step {
	return func(ctx context.Context) error {
		f, err := startFlood(*topic)
		if err != nil {
			return err
		}
		defer f.close()
		return s.awaiting(fmt.Sprintf("writing %d MiB", bytes>>20), func(context.Context, *kgo.Client) error {
			if written := f.bytes.Load(); written < bytes {
				return fmt.Errorf("%d bytes are written", written)
			}
			return nil
		})(ctx)
	}
}

package features

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// longLog searches, copies and trims a partition of n records, which are a millisecond apart.
func longLog(s *Stage, n int) {
	s.withTopic(func(topic string) {
		first := time.Now().UnixMilli() - int64(n)
		s.write(topic, n, func(i int, r *kgo.Record) { r.Timestamp = time.UnixMilli(first + int64(i)) })
		s.rest()
		offsetIs := func(want int) func(kadm.ListedOffsets, error) error {
			return func(listed kadm.ListedOffsets, err error) error {
				return Expect(listed[topic][0].Offset, int64(want), err, listed.Error())
			}
		}
		s.Repeat("offset-latest", func() error { return offsetIs(n)(s.admin.ListEndOffsets(s.ctx, topic)) })
		s.Repeat("offset-by-time", func() error {
			at := mathrand.IntN(n)
			return offsetIs(at)(s.admin.ListOffsetsAfterMilli(s.ctx, first+int64(at), topic))
		})
		s.Repeat("offset-of-max-time", func() error { return offsetIs(n - 1)(s.admin.ListMaxTimestampOffsets(s.ctx, topic)) })
		s.Repeat("seek-and-read", func() error {
			at := mathrand.Int64N(int64(n))
			return s.read(topic, at, func(r *kgo.Record) (bool, error) { return true, Expect(r.Offset, at) }, oneBatch)
		})

		var replicas []int32
		s.Do("find the replicas", func() error {
			described, err := s.admin.ListTopics(s.ctx, topic)
			replicas = described[topic].Partitions[0].Replicas
			return err
		})
		s.Once("drop-replica", func() error { return s.reassign(topic, replicas[:2]) })
		s.rest()
		s.Once("add-replica", func() error { return s.reassign(topic, replicas) })
		s.Once("delete-records", func() error {
			deleted, err := s.admin.DeleteRecords(s.ctx, kadm.OffsetsList{{Topic: topic, At: int64(n / 2)}}.Offsets())
			return Expect(deleted[topic][0].LowWatermark, int64(n/2), err, deleted.Error())
		})
	})
}

// reassign returns once the move has ended, and the partition has just those replicas in sync.
func (s *Stage) reassign(topic string, replicas []int32) error {
	moved, err := s.admin.AlterPartitionAssignments(s.ctx, kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	if err := errors.Join(err, moved.Error()); err != nil {
		return err
	}
	return Until(s.ctx, func() error {
		moving, movingErr := s.admin.ListPartitionReassignments(s.ctx, kadm.TopicsSet{topic: {0: {}}})
		described, err := s.admin.ListTopics(s.ctx, topic)
		p := described[topic].Partitions[0]
		return Expect([3]int{len(moving.Sorted()), len(p.Replicas), len(p.ISR)}, [3]int{0, len(replicas), len(replicas)}, movingErr, err)
	})
}

// compaction writes each of n keys five times, and is timed from the change of policy until only the last are left.
func compaction(s *Stage, n int) {
	const copies = 5
	s.withTopic(func(topic string) {
		s.write(topic, copies*n, func(i int, r *kgo.Record) { r.Key = fmt.Append(nil, "customer-", i%n) })
		// Kafka leaves its active segment alone, so one more record begins another.
		s.Do("shorten segments", func() error {
			return errors.Join(s.setConfigs(map[string]string{"segment.ms": "1"}, topic), s.awaitConfig("segment.ms", "1", topic))
		})
		s.rest()
		s.write(topic, 1, func(_ int, r *kgo.Record) { r.Key = []byte("last") })
		firstKept := int64((copies - 1) * n)
		s.Once("compact", func() error {
			if err := s.setConfigs(map[string]string{"cleanup.policy": "compact"}, topic); err != nil {
				return err
			}
			return Until(s.ctx, func() error {
				return s.read(topic, 0, func(r *kgo.Record) (bool, error) { return true, Expect(r.Offset, firstKept) }, oneBatch)
			})
		})
		s.rest()
		s.Repeat("read-compacted", func() error {
			next := firstKept
			return s.read(topic, 0, func(r *kgo.Record) (bool, error) {
				next++
				return string(r.Key) == "last", Expect(r.Offset, next-1)
			})
		})
	})
}

// aborts has 16 producers abort n transactions of one record, with a committed one before every tenth.
func aborts(s *Stage, n int) {
	s.withTopic(func(topic string) {
		ids := s.names("aborter", min(n, 16))
		each := n / len(ids)
		s.Do("abort", func() error { return Each(len(ids), func(i int) error { return s.abort(topic, ids[i], each) }) })
		s.write(topic, 1, func(_ int, r *kgo.Record) { r.Value = []byte("last") })
		s.Repeat("read-committed", func() error {
			committed := 0
			return s.read(topic, 0, func(r *kgo.Record) (bool, error) {
				if string(r.Value) == "last" {
					return true, Expect(committed, len(ids)*((each+9)/10))
				}
				committed++
				return false, Expect(string(r.Value), "commit=true")
			}, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		})
	})
}

func (s *Stage) abort(topic, id string, n int) error {
	client, err := s.connect(kgo.TransactionalID(id), kgo.ProducerLinger(0), kgo.ConcurrentTransactionsBackoff(5*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	transact := func(commit bool) error {
		return errors.Join(client.BeginTransaction(),
			client.ProduceSync(s.ctx, &kgo.Record{Topic: topic, Value: fmt.Append(nil, "commit=", commit)}).FirstErr(),
			client.EndTransaction(s.ctx, kgo.TransactionEndTry(commit)))
	}
	for i := 0; i < n && err == nil; i++ {
		if i%10 == 0 {
			err = transact(true)
		}
		err = errors.Join(err, transact(false))
	}
	return err
}

// write adds n records of 100 B to a topic's first partition.
func (s *Stage) write(topic string, n int, shape func(i int, r *kgo.Record)) {
	s.Do("write", func() error {
		noise := make([]byte, 1<<20)
		_, _ = rand.Read(noise) // It never fails.
		written := kgo.AbortingFirstErrPromise(s.client)
		for i := range n {
			at := i * 100 % (len(noise) - 100)
			r := &kgo.Record{Topic: topic, Value: noise[at : at+100]}
			shape(i, r)
			s.client.Produce(s.ctx, r, written.Promise())
		}
		return errors.Join(s.client.Flush(s.ctx), written.Err())
	})
}

var oneBatch = kgo.FetchMaxPartitionBytes(1)

// read has a new consumer show each record from an offset on, until see is done.
func (s *Stage) read(topic string, from int64, see func(*kgo.Record) (done bool, err error), options ...kgo.Opt) error {
	client, err := s.connect(append(options, kgo.DisableFetchSessions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(from)}}))...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if done, err := see(r); done || err != nil {
				return err
			}
		}
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// act does what the tools cannot:
//
//	write TOPIC COUNT...     adds so many records to each partition in turn; it must name them all
//	join GROUP TOPIC CLIENT  starts a member, and waits until it has every partition and has committed every record
//	leave                    has that member leave
//	begin ID TOPIC COUNT...  writes in a transaction, and leaves it open
//	commit ID                commits it
//	file NAME TEXT           writes a file, which later commands name as @NAME
//	kill BROKER, revive      kill a node, and start it again
//	settle                   waits until no partition is being reassigned
func (s *toolSession) act(ctx context.Context, action string, args []string) error {
	switch {
	case action == "write" && len(args) > 1:
		producer, err := s.newProducer()
		if err != nil {
			return err
		}
		defer producer.Close()
		return s.write(ctx, producer, args[0], args[1:])
	case action == "begin" && len(args) > 2 && s.producers[args[0]] == nil:
		producer, err := s.newProducer(kgo.TransactionalID(args[0]))
		if err != nil {
			return err
		}
		s.producers[args[0]] = producer
		return errors.Join(producer.BeginTransaction(), s.write(ctx, producer, args[1], args[2:]))
	case action == "commit" && len(args) == 1 && s.producers[args[0]] != nil:
		return s.producers[args[0]].EndTransaction(ctx, kgo.TryCommit)
	case action == "join" && len(args) == 3 && s.group == nil:
		return s.join(ctx, args[0], args[1], args[2])
	case action == "file" && len(args) > 1:
		return os.WriteFile(filepath.Join(s.dir, args[0]), []byte(strings.Join(args[1:], " ")), 0o600)
	case action == "kill" && len(args) == 1:
		id, err := strconv.Atoi(args[0])
		if err == nil {
			s.brokers.Kill(id - 1)
		}
		return err
	case action == "revive":
		return s.brokers.Revive(ctx)
	case action == "settle":
		return s.settle(ctx)
	case action == "leave" && s.group != nil:
		g := s.group
		s.group = nil
		defer g.close()
		return g.leave(ctx, "member")
	}
	return fmt.Errorf("cannot %s %q here", action, args)
}

func (s *toolSession) settle(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.brokers.Brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	for ; ; time.Sleep(100 * time.Millisecond) {
		moves, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, client)
		if err != nil || (moves.ErrorCode == 0 && len(moves.Topics) == 0) {
			return err
		}
	}
}

func (s *toolSession) newProducer(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(s.brokers.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

func (s *toolSession) write(ctx context.Context, producer *kgo.Client, topic string, counts []string) error {
	written := make([]int64, len(counts))
	copy(written, s.written[topic])
	s.written[topic] = written
	var records []*kgo.Record
	for i, word := range counts {
		count, err := strconv.Atoi(word)
		if err != nil {
			return err
		}
		for range count {
			timestamp := firstTimestamp.Add(time.Duration(written[i]) * time.Minute)
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(i), Value: []byte(recordValue(i, written[i])), Timestamp: timestamp})
			written[i]++
		}
	}
	return producer.ProduceSync(ctx, records...).FirstErr()
}

func (s *toolSession) join(ctx context.Context, id, topic, client string) error {
	command, err := s.programs.memberCommand(ctx, client)
	if err != nil {
		return err
	}
	if s.group, ctx, err = newGroup(ctx, s.brokers, id, topic, len(s.written[topic])); err != nil {
		return err
	}
	s.group.update(func(l *ledger) {
		for i, count := range s.written[topic] {
			l.partitions[i].written = count
		}
	})
	if err := s.group.join(command, "member"); err != nil {
		return err
	}
	err = s.group.await(ctx, "the member to commit every record", func(l *ledger) bool { return l.sharedBy([]string{"member"}) && l.committedAllOf(*l) })
	if err != nil {
		return s.group.explain(err)
	}
	return nil
}

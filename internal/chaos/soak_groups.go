package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/pause"
)

const (
	shortestStay, longestStay = 5 * time.Second, 25 * time.Second
	longestAbsence            = 2 * time.Second
	// sessionTimeout is that of classic members and of transactions. It bounds the stall after a farewell that an outage has swallowed.
	sessionTimeout = 10 * time.Second

	// doomedKey marks the records of a transaction that will not be committed.
	doomedKey      = "doomed"
	commitsToAbort = 4
)

// inTurn has one member after another do a job, each for a while.
func (l *soakLoad) inTurn(member job) job {
	return func(ctx, stopping context.Context, random *rand.Rand) error {
		between := func(least, most time.Duration) time.Duration {
			return least + time.Duration(random.Int64N(int64(most-least)))
		}
		for pause.For(stopping, between(0, longestAbsence)) == nil {
			stay, cancel := context.WithTimeout(stopping, between(shortestStay, longestStay))
			err := member(ctx, stay, random)
			if cancel(); err != nil {
				return err
			}
			l.count(membersLeft)
		}
		return nil
	}
}

func inGroup(group string) []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(sourceTopic),
		kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(2 * sessionTimeout), kgo.HeartbeatInterval(time.Second),
	}
}

// member reads the source for a group, and commits what it has read.
func (l *soakLoad) member(group string, protocol ...kgo.Opt) job {
	options := append(append(inGroup(group), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll()), protocol...)
	return func(ctx, stay context.Context, _ *rand.Rand) error {
		client, err := l.client(options...)
		if err != nil {
			return err
		}
		defer client.CloseAllowingRebalance()
		for pause.For(stay, pollInterval) == nil {
			records, err := l.poll(stay, client)
			if err == nil {
				// Before the next commit, which would hide the loss of the last.
				err = l.checkCommits(ctx, client, group)
			}
			if err == nil {
				err = l.consume(ctx, client, group, records)
			}
			if client.AllowRebalance(); err != nil {
				return err
			}
		}
		return nil
	}
}

func (l *soakLoad) consume(ctx context.Context, client *kgo.Client, group string, records []*kgo.Record) error {
	for _, r := range records {
		if err := l.ledger.read(group, r.Partition, identify(r.Value)); err != nil {
			return err
		}
	}
	// A commit may fail in an outage or a rebalance. A later one, or the next owner's, makes up for it.
	if len(records) > 0 && client.CommitRecords(ctx, records...) == nil {
		l.count(commits)
		for _, r := range records {
			l.ledger.commit(group, r.Partition, int32(r.Offset)+1)
		}
	}
	return nil
}

// checkCommits fails if the coordinator gives an offset before one that it has acknowledged.
func (l *soakLoad) checkCommits(ctx context.Context, client *kgo.Client, group string) error {
	acknowledged := l.ledger.committed(group)
	var offsets kadm.OffsetResponses
	if err := persist(ctx, "fetching offsets", func(ctx context.Context) (err error) {
		if acknowledged != (positions{}) {
			offsets, err = kadm.NewClient(client).FetchOffsets(ctx, group)
		}
		return errors.Join(err, offsets.Error())
	}); err != nil {
		return err
	}
	for partition, least := range acknowledged {
		if found, _ := offsets.Lookup(sourceTopic, int32(partition)); least > 0 && found.At < int64(least) {
			return fmt.Errorf("%s: group %s committed offset %d of partition %d, and now has %d", Lost, group, least, partition, found.At)
		}
	}
	return nil
}

// copier copies the source in transactions, each with its offsets. So one that was not whole would leave
// a gap or a repeat in the copy. It aborts some, and half of the time leaves its last one open.
func (l *soakLoad) copier(transactionalID string) job {
	return func(ctx, stay context.Context, random *rand.Rand) error {
		session, err := kgo.NewGroupTransactSession(l.options(append(inGroup(copierGroup),
			kgo.TransactionalID(transactionalID), kgo.TransactionTimeout(sessionTimeout))...)...)
		if err != nil {
			return err
		}
		defer session.Close()
		// This aborts what the last copier left open.
		_, _, trouble := session.Client().ProducerID(ctx)
		for trouble == nil && pause.For(stay, pollInterval) == nil {
			records, err := l.poll(stay, session.Client())
			if err != nil {
				return err
			}
			if len(records) > 0 {
				trouble = l.transact(ctx, session, records, random.IntN(1+commitsToAbort) == 0)
			}
		}
		if trouble == nil && random.IntN(2) == 0 {
			if trouble = beginCopy(ctx, session, []*kgo.Record{{}}, true); trouble == nil {
				l.count(txnsAbandoned)
			}
		}
		if trouble != nil && ctx.Err() == nil {
			// As an application would. The copy's reader judges the outcome.
			l.note("%s starts afresh: %v", transactionalID, trouble)
		}
		return nil
	}
}

func (l *soakLoad) transact(ctx context.Context, session *kgo.GroupTransactSession, records []*kgo.Record, doomed bool) error {
	if err := beginCopy(ctx, session, records, doomed); err != nil {
		return err
	}
	committed, err := session.End(ctx, kgo.TransactionEndTry(!doomed))
	switch {
	case committed:
		l.count(txnsCommitted)
	case err == nil:
		l.count(txnsAborted)
	}
	return err
}

func beginCopy(ctx context.Context, session *kgo.GroupTransactSession, records []*kgo.Record, doomed bool) error {
	if err := session.Begin(); err != nil {
		return err
	}
	copies := make([]*kgo.Record, len(records))
	for i, r := range records {
		if copies[i] = (&kgo.Record{Topic: copyTopic, Partition: r.Partition, Value: r.Value}); doomed {
			copies[i].Key = []byte(doomedKey)
		}
	}
	return session.ProduceSync(ctx, copies...).FirstErr()
}

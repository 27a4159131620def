package features

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// groups makes n groups that have an offset and no members.
func groups(s *Stage, n int) {
	s.withTopic(func(topic string) {
		names := s.names("group", n)
		s.Once("create", func() error { return s.createGroups(names, topic) })
		s.Repeat("list", func() error {
			listed, err := s.admin.ListGroups(s.ctx)
			return Expect(s.own(listed.Groups()), n, err)
		})
		s.Repeat("describe", func() error {
			described, err := s.admin.DescribeGroups(s.ctx, names...)
			return Expect(len(described), n, err, described.Error(), Expect(described[names[n/2]].State, "Empty"))
		})
		s.Repeat("fetch-offsets", func() error {
			fetched := s.admin.FetchManyOffsets(s.ctx, names...)
			return Expect(len(fetched), n, fetched.Error(), Expect(fetched[names[n/2]].Fetched[topic][0].At, int64(n/2)))
		})
		s.Once("delete", func() error { return s.deleteGroups(names...) })
	})
}

// createGroups has group i commit offset i, in one of the topics.
func (s *Stage) createGroups(names []string, topics ...string) error {
	return Each(len(names), func(i int) error {
		return s.admin.CommitAllOffsets(s.ctx, names[i], kadm.OffsetsList{{Topic: topics[i%len(topics)], At: int64(i), LeaderEpoch: -1}}.Offsets())
	})
}

func (s *Stage) deleteGroups(names ...string) error {
	deleted, err := s.admin.DeleteGroups(s.ctx, names...)
	return Expect(len(deleted), len(names), err, deleted.Error())
}

// producers gets n producer ids of each kind. Transactional ids cannot be removed, so later tellings list these too.
func producers(s *Stage, n int) {
	names := s.names("producer", n)
	initialize := func(id func(i int) *string) error {
		ids := make([]int64, n)
		err := Each(n, func(i int) error {
			request := kmsg.NewPtrInitProducerIDRequest()
			request.TransactionalID, request.TransactionTimeoutMillis = id(i), 60_000
			// A broker of Kafka's that has run out of ids says to try again.
			return Until(s.ctx, func() error {
				response, err := request.RequestWith(s.ctx, s.client)
				if err != nil {
					return err
				}
				ids[i] = response.ProducerID
				return kerr.ErrorForCode(response.ErrorCode)
			})
		})
		distinct := map[int64]bool{}
		for _, id := range ids {
			distinct[id] = true
		}
		return Expect(len(distinct), n, err)
	}
	s.Repeat("init-idempotent", func() error { return initialize(func(int) *string { return nil }) })
	s.Once("init-transactional", func() error { return initialize(func(i int) *string { return &names[i] }) })
	s.Repeat("list", func() error {
		listed, err := s.admin.ListTransactionsByTxPattern(s.ctx, nil, nil, s.prefix+".*")
		return Expect(len(listed), n, err)
	})
	s.Repeat("describe", func() error {
		described, err := s.admin.DescribeTransactions(s.ctx, names...)
		return Expect(len(described), n, errors.Join(err, described[names[n/2]].Err))
	})
}

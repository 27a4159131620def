package service

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/partition"
)

// synced is operate, once this node's copy of the directory is up to date.
func (s *Service) synced(ctx context.Context, f func(finish func(*kerr.Error))) *kerr.Error {
	return s.operate(func(finish func(*kerr.Error)) {
		s.engine.SyncDirectory(adminTimeout(ctx), func(err error) {
			if err != nil {
				finish(unanswered(err))
			} else {
				f(finish)
			}
		})
	})
}

// ExportCatalog answers operator.ExportCatalog.
func (s *Service) ExportCatalog(ctx context.Context, _ operator.None) (catalog operator.Catalog, err *kerr.Error) {
	err = s.synced(ctx, func(finish func(*kerr.Error)) {
		catalog.ClusterID, catalog.NextProducerID = s.describeCluster().ID, s.controller.NextProducerID(s.engine.Directory())
		catalog.Configs, catalog.Coordinators = s.controller.Broker(controller.WholeCluster).Configs, coordinator.Count
		for _, t := range s.controller.Topics() {
			topic := operator.Topic{Name: t.Name, ID: t.ID, Partitions: int32(len(t.Groups)), Replicas: -1, Configs: t.Configs}
			for _, id := range t.Groups {
				if !t.DefaultReplicas {
					topic.Replicas = max(topic.Replicas, int16(len(s.engine.Directory().Groups[id].Voters)))
				}
			}
			catalog.Topics = append(catalog.Topics, topic)
		}
		finish(nil)
	})
	return catalog, err
}

// ExportGroups answers operator.ExportGroups.
func (s *Service) ExportGroups(ctx context.Context, which operator.Coordinator) (groups operator.Groups, err *kerr.Error) {
	err = s.synced(ctx, func(finish func(*kerr.Error)) {
		s.groups().IDs(which.Index, func(ids []string, err *kerr.Error) {
			for _, id := range ids {
				groups.IDs = append(groups.IDs, []byte(id))
			}
			finish(err)
		})
	})
	return groups, err
}

func refOf(p operator.Partition) PartitionRef {
	return PartitionRef{Topic: TopicRef{ID: p.TopicID}, Partition: p.Index}
}

// ExportPartition answers operator.ExportPartition.
func (s *Service) ExportPartition(_ context.Context, asked operator.Partition) (extent operator.Extent, err *kerr.Error) {
	err = s.operate(func(finish func(*kerr.Error)) {
		s.withConfirmedLeader(refOf(asked), -1, func(p *partition.Partition, err *kerr.Error) {
			if err == nil {
				extent = operator.Extent{
					Start: int64(p.Start()), End: int64(p.End()),
					CompactedBefore: int64(p.CompactedBefore()), TombstonesBefore: int64(p.TombstonesBefore()),
					TransactedBefore: int64(p.TransactedBefore()),
					Forgotten:        operator.Forgotten{Before: int64(p.Forgotten().Before), Below: p.Forgotten().Below},
				}
				for _, b := range p.StandIns() {
					extent.StandIns = append(extent.StandIns, b...)
				}
			}
			finish(err)
		})
	})
	return extent, err
}

// CountCommits answers operator.CountCommits.
func (s *Service) CountCommits(_ context.Context, asked operator.Counting) (commits operator.Commits, err *kerr.Error) {
	err = s.operate(func(finish func(*kerr.Error)) {
		count := s.transactions().CountCommits
		if asked.Resume {
			count = s.transactions().ResumeCommits
		} else if asked.Pause {
			count = s.transactions().PauseCommits
		}
		count(func(n int64, err *kerr.Error) {
			commits.Count = n
			finish(err)
		})
	})
	return commits, err
}

// BeginRestore answers operator.BeginRestore.
func (s *Service) BeginRestore(ctx context.Context, taken operator.ProducerIDs) (operator.None, *kerr.Error) {
	return operator.None{}, s.order(ctx, controller.Request{Restore: &controller.Restore{NextProducerID: taken.NextProducerID}})
}

// ImportBatches answers operator.ImportBatches. The batches have passed batch.InspectStored, and are stamped in place.
func (s *Service) ImportBatches(asked operator.Import, batches []batch.Batch) *kerr.Error {
	ref := refOf(asked.Partition)
	return s.operate(func(finish func(*kerr.Error)) {
		s.whenReadable(ref, func() {
			switch p, err := s.lead(ref, -1); {
			case err != nil:
				finish(err)
			case s.controller.Topic("", asked.TopicID).Settings.MaxBatchBytes != 0:
				finish(kafkaerr.New(kerr.PolicyViolation, "the topic is open to producers, so nothing can be restored into it"))
			default:
				p.Import(batches, partition.Forgotten{Before: partition.Offset(asked.Forgotten.Before), Below: asked.Forgotten.Below}, finish)
			}
		})
	})
}

package kafka

import (
	"context"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/service"
)

// A Backend is the node behind the protocol. Its methods may be called from
// any goroutine. They fail as a whole only when ctx ends or the node stops, and
// the connection is then closed; other failures are reported item by item.
type Backend interface {
	AccessBackend
	GroupBackend
	TransactionBackend
	OperatorBackend
	Describe(ctx context.Context, query service.ClusterQuery) (service.Cluster, error)
	// CreateTopics returns once the new partitions have leaders. If ctx's
	// deadline passes first, it reports REQUEST_TIMED_OUT by item.
	CreateTopics(ctx context.Context, topics []service.NewTopic, validateOnly bool) []service.CreatedTopic
	DeleteTopics(ctx context.Context, topics []service.TopicRef) []service.DeletedTopic
	DescribeConfigs(ctx context.Context, resources []service.Resource) ([]service.DescribedResource, error)
	DescribeLogDir(ctx context.Context) (service.LogDir, error)
	// Alter and DeleteRecords fill in the results in place, with REQUEST_TIMED_OUT once ctx's deadline passes.
	Alter(ctx context.Context, alterations []service.Alteration, validateOnly bool) error
	DeleteRecords(ctx context.Context, trims []service.Trim) error
	// NewProducerID fails, retriably, while it cannot reach the controller.
	NewProducerID(ctx context.Context) (int64, error)
	// Recompression does not block. It reports false for a topic that stores batches as they are sent.
	Recompression(topic service.TopicRef) (controller.Recompression, bool)
	// Produce does not block. Writes enter their partitions in the order of the calls.
	Produce(produce *service.Produce)
	// Fetch fills in the results in place. When ctx ends, it answers with what it has.
	Fetch(ctx context.Context, fetch *service.Fetch) error
	// ListOffsets, EpochEnds and DescribeProducers fill in the results in place.
	ListOffsets(ctx context.Context, queries []service.OffsetQuery) error
	EpochEnds(ctx context.Context, queries []service.EpochQuery) error
	DescribeProducers(ctx context.Context, queries []service.ProducersQuery) error
}

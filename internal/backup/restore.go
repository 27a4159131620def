package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/operator"
)

const (
	// topicsPerRequest keeps a request with the longest configs within its limit.
	topicsPerRequest     = 200
	partitionsPerRequest = 10_000
	// committers is how many commits of offsets are in flight, so that they share the disks' syncs.
	committers = 64
)

// whileRestoring are a topic's configs until it is whole. It takes no producer's batch, and loses no record.
var whileRestoring = []kmsg.CreateTopicsRequestTopicConfig{
	{Name: "max.message.bytes", Value: new("0")},
	{Name: "cleanup.policy", Value: new("delete")},
	{Name: "retention.ms", Value: new("-1")},
	{Name: "retention.bytes", Value: new("-1")},
}

var errEnough = errors.New("the rest of the backup is not needed")

// A restoration is a backup on its way into a cluster.
type restoration struct {
	*cluster
	Options
	path   string
	origin origin
	ending ending
	topics []operator.Topic
	// created are the same topics, as the new cluster has them.
	created map[string]operator.Topic
	nodes   int
}

// Restore verifies a backup, and only then copies it into a cluster that has never been used.
func Restore(ctx context.Context, path string, options Options) (Summary, error) {
	r := &restoration{Options: options, path: path, created: map[string]operator.Topic{}}
	summary, err := scan(ctx, path, visitor{
		origin: func(o origin) error { r.origin = o; return nil },
		topic:  func(t operator.Topic) error { r.topics = append(r.topics, t); return nil },
		ending: func(e ending) error { r.ending = e; return nil },
	})
	if err != nil {
		return summary, err
	}
	if r.cluster, err = connect(options); err != nil {
		return summary, err
	}
	defer r.client.Close()
	if _, err := ask(ctx, r.cluster, operator.BeginRestore, r.ending.ProducerIDs); err != nil {
		return summary, err
	}
	for _, step := range []func(context.Context) error{r.createTopics, r.importRecords, r.commitOffsets, r.configure} {
		if err := step(ctx); err != nil {
			return summary, fmt.Errorf("the restore is incomplete, so delete the cluster's topics and run it again: %w", err)
		}
	}
	return summary, nil
}

func (r *restoration) createTopics(ctx context.Context) error {
	nodes, err := ask(ctx, r.cluster, operator.DescribeNodes, operator.None{})
	if err != nil {
		return err
	}
	r.nodes = len(nodes.Nodes)
	for rest := r.topics; len(rest) > 0; {
		n := fitting(rest)
		if err := r.create(ctx, rest[:n]); err != nil {
			return err
		}
		r.Progress(rest[n-1].Name, 0)
		rest = rest[n:]
	}
	// The ids come from the catalog, since a creation that was repeated does not say.
	catalog, err := ask(ctx, r.cluster, operator.ExportCatalog, operator.None{})
	for _, topic := range catalog.Topics {
		r.created[topic.Name] = topic
	}
	return err
}

// fitting returns how many of the first topics one request can create.
func fitting(topics []operator.Topic) (n int) {
	for room := int32(partitionsPerRequest); n < min(len(topics), topicsPerRequest); n++ {
		if room -= min(topics[n].Partitions, partitionsPerRequest); room < 0 {
			break
		}
	}
	return n
}

func (r *restoration) create(ctx context.Context, topics []operator.Topic) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, topic := range topics {
		if int(topic.Replicas) > r.nodes {
			r.Note("topic %q had %d replicas, and gets %d, one on each node", topic.Name, topic.Replicas, r.nodes)
			topic.Replicas = int16(r.nodes)
		}
		request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{
			Topic: topic.Name, NumPartitions: min(topic.Partitions, partitionsPerRequest), ReplicationFactor: topic.Replicas, Configs: whileRestoring,
		})
	}
	err := r.retry(ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, r.client)
		if err != nil {
			return fmt.Errorf("creating topics: %w", err)
		}
		for _, t := range response.Topics {
			if err := kafkaerr.FromResponse(t.ErrorCode, t.ErrorMessage); err != nil && t.ErrorCode != kerr.TopicAlreadyExists.Code { // another's topic will refuse the import
				return fmt.Errorf("creating topic %q: %w", t.Topic, err)
			}
		}
		return nil
	})
	for i := 0; i < len(topics) && err == nil; i++ {
		if err = r.grow(ctx, topics[i]); err != nil {
			err = fmt.Errorf("creating topic %q: %w", topics[i].Name, err)
		}
	}
	return err
}

// grow adds the partitions that the topic's first request could not.
func (r *restoration) grow(ctx context.Context, topic operator.Topic) (err error) {
	const step = partitionsPerRequest
	for count := int32(step); count < topic.Partitions && err == nil; count += step {
		err = r.retry(ctx, func(ctx context.Context) error {
			grown, err := kadm.NewClient(r.client).UpdatePartitions(ctx, int(min(count+step, topic.Partitions)), topic.Name)
			if errors.Is(grown.Error(), kerr.InvalidPartitions) { // it is a repeat
				return nil
			}
			return cmp.Or(err, grown.Error())
		})
	}
	return err
}

// commitOffsets leaves out the leader epochs, which are the old cluster's.
func (r *restoration) commitOffsets(ctx context.Context) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(committers)
	_, err := scan(ctx, r.path, visitor{
		topic: func(operator.Topic) error { return errEnough },
		offsets: func(frame offsets) error {
			var wanted kadm.Offsets
			for _, p := range frame.Partitions {
				if p.Partition < r.created[frame.Topic].Partitions { // or it was made, or deleted, during the backup
					wanted.Add(kadm.Offset{Topic: frame.Topic, Partition: p.Partition, At: p.Offset, LeaderEpoch: -1, Metadata: string(p.Metadata)})
				}
			}
			if len(wanted) == 0 {
				return nil
			}
			running.Go(func() error {
				if err := r.retry(ctx, func(ctx context.Context) error {
					return kadm.NewClient(r.client).CommitAllOffsets(ctx, string(frame.Group), wanted)
				}); err != nil {
					return fmt.Errorf("committing the offsets of group %q: %w", frame.Group, err)
				}
				return nil
			})
			return nil
		},
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return cmp.Or(running.Wait(), err)
}

// configure opens the topics to producers. The cluster's configs come first, or
// a topic would for a moment have a retention that it never had.
func (r *restoration) configure(ctx context.Context) error {
	if err := r.setConfigs(ctx, resource(kmsg.ConfigResourceTypeBroker, "", r.origin.Configs)); err != nil {
		return err
	}
	for topics := range slices.Chunk(r.topics, topicsPerRequest) {
		var resources []kmsg.AlterConfigsRequestResource
		for _, topic := range topics {
			resources = append(resources, resource(kmsg.ConfigResourceTypeTopic, topic.Name, topic.Configs))
		}
		if err := r.setConfigs(ctx, resources...); err != nil {
			return err
		}
	}
	r.noteUnmetConfigs()
	return nil
}

func resource(kind kmsg.ConfigResourceType, name string, configs map[string]string) kmsg.AlterConfigsRequestResource {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: new(configs[name])})
	}
	return resource
}

func (r *restoration) setConfigs(ctx context.Context, resources ...kmsg.AlterConfigsRequestResource) error {
	return r.retry(ctx, func(ctx context.Context) error {
		response, err := (&kmsg.AlterConfigsRequest{Resources: resources}).RequestWith(ctx, r.client)
		if err != nil {
			return err
		}
		for _, outcome := range response.Resources {
			if err := kafkaerr.FromResponse(outcome.ErrorCode, outcome.ErrorMessage); err != nil {
				return fmt.Errorf("setting the configs of %q: %w", cmp.Or(outcome.ResourceName, "the cluster"), err)
			}
		}
		return nil
	})
}

// noteUnmetConfigs names the configs that a smaller cluster cannot meet. They are kept for when it has grown.
func (r *restoration) noteUnmetConfigs() {
	check := func(owner string, configs map[string]string) {
		note := func(name, advice string) {
			if needed, _ := strconv.Atoi(configs[name]); needed > r.nodes {
				r.Note("%s has %s=%d, which this cluster is too small to meet: %s", owner, name, needed, advice)
			}
		}
		note("min.insync.replicas", "writes are acknowledged with fewer copies, until you add nodes and replicas")
		note("default.replication.factor", "lower it, or add nodes")
	}
	check("the cluster", r.origin.Configs)
	for _, topic := range r.topics {
		check(fmt.Sprintf("topic %q", topic.Name), topic.Configs)
	}
}

package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
)

// offsetsPerFrame keeps a commit of them, with the longest metadata, within a request's limit.
const offsetsPerFrame = 500

// groupsPerRequest is few, since each may have an offset in every partition.
const groupsPerRequest = 32

// maxAttempts bounds the search for a cut that holds. The last is kept whatever becomes of it, as better than no backup.
const maxAttempts = 4

var (
	errCommitted = errors.New("transactions committed while the partitions' ends and the groups' offsets were read")
	errCompacted = errors.New("later transactions were compacted before it was copied: lengthen min.compaction.lag.ms for the backup")
)

// Create backs a cluster up to a new file, which appears only once it is whole, synced and verified.
func Create(ctx context.Context, path string, options Options) (Summary, error) {
	if err := checkAbsent(path); err != nil {
		return Summary{}, err
	}
	source, err := connect(options)
	if err != nil {
		return Summary{}, err
	}
	defer source.client.Close()
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return Summary{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	c := &creation{cluster: source, frameWriter: newFrameWriter(file), Options: options}
	if err := c.copyCluster(ctx); err != nil {
		return Summary{}, err
	}
	if err := errors.Join(c.output.Flush(), file.Sync(), file.Close()); err != nil {
		return Summary{}, err
	}
	summary, err := Verify(ctx, file.Name())
	if err != nil {
		return summary, err
	}
	return summary, publish(file.Name(), path)
}

func checkAbsent(path string) error {
	_, err := os.Lstat(path)
	if err == nil {
		return fmt.Errorf("%s exists, and a backup replaces nothing: choose a new name", path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func publish(partial, path string) error {
	if err := checkAbsent(path); err != nil {
		return err
	}
	if err := os.Rename(partial, path); err != nil || runtime.GOOS == "windows" { // which cannot sync a directory
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// A creation is a backup being written.
type creation struct {
	*cluster
	*frameWriter
	Options
	// pausing is set once commits have spoilt an attempt.
	pausing, lastAttempt, torn bool
}

func (c *creation) copyCluster(ctx context.Context) error {
	began, start := time.Now().UTC(), c.place
	for attempt := 1; ; attempt++ {
		c.lastAttempt = attempt == maxAttempts
		err := c.attempt(ctx, began)
		if !errors.Is(err, errCommitted) && !errors.Is(err, errCompacted) {
			return err
		}
		if c.pausing { // Producers catch up meanwhile.
			err = pause.For(ctx, time.Second)
		} else {
			c.pausing, err = errors.Is(err, errCommitted), nil
		}
		if err := cmp.Or(err, c.rewind(start)); err != nil {
			return err
		}
	}
}

// tear gives an attempt up, unless it is the last.
func (c *creation) tear(why error) error {
	if !c.lastAttempt {
		return why
	}
	if !c.torn {
		c.Note("%v", why)
	}
	c.torn = true
	return nil
}

// attempt takes the groups' offsets before any end, so that no group is ahead of the records.
func (c *creation) attempt(ctx context.Context, began time.Time) error {
	var catalog operator.Catalog
	var cut pins
	err := c.betweenCommits(ctx, c.pausing, func() (err error) {
		if catalog, err = ask(ctx, c.cluster, operator.ExportCatalog, operator.None{}); err != nil {
			return fmt.Errorf("listing the topics: %w", err)
		}
		if err := c.writeJSON(kindCluster, origin{ClusterID: catalog.ClusterID, Began: began, Configs: catalog.Configs}); err != nil {
			return err
		}
		for index := range catalog.Coordinators {
			if err := c.copyGroups(ctx, index); err != nil {
				return fmt.Errorf("reading the groups of coordinator %d: %w", index, err)
			}
		}
		cut, err = c.pin(ctx, catalog.Topics)
		return err
	})
	if errors.Is(err, errCommitted) {
		err = c.tear(err)
	}
	if err != nil {
		return err
	}
	for _, topic := range compactedFirst(catalog) {
		if err := c.copyTopic(ctx, topic, cut); err != nil {
			return err
		}
	}
	// Producers that began meanwhile may be in the backup too.
	if catalog, err = ask(ctx, c.cluster, operator.ExportCatalog, operator.None{}); err != nil {
		return fmt.Errorf("reading the producer ids: %w", err)
	}
	return c.writeJSON(kindEnd, ending{ProducerIDs: catalog.ProducerIDs, Ended: time.Now().UTC(), Torn: c.torn})
}

// compactedFirst leaves compaction the least time to pass the cut, and the least to copy again if it does.
func compactedFirst(catalog operator.Catalog) []operator.Topic {
	var compacted, others []operator.Topic
	for _, topic := range catalog.Topics {
		if strings.Contains(cmp.Or(topic.Configs["cleanup.policy"], catalog.Configs["log.cleanup.policy"]), "compact") {
			compacted = append(compacted, topic)
		} else {
			others = append(others, topic)
		}
	}
	return append(compacted, others...)
}

func (c *creation) copyGroups(ctx context.Context, coordinator int) error {
	admin := kadm.NewClient(c.client)
	var groups operator.Groups
	if err := c.retry(ctx, func(ctx context.Context) error {
		metadata, err := admin.BrokerMetadata(ctx)
		for _, node := range metadata.Brokers {
			if groups, err = operator.ExportGroups.Ask(ctx, c.client.Broker(int(node.NodeID)), operator.Coordinator{Index: coordinator}); err == nil {
				return nil
			}
		}
		return cmp.Or(err, error(kerr.CoordinatorNotAvailable))
	}); err != nil {
		return err
	}
	for ids := range slices.Chunk(groups.IDs, groupsPerRequest) {
		if err := c.copyOffsets(ctx, ids); err != nil {
			return err
		}
	}
	return nil
}

func (c *creation) copyOffsets(ctx context.Context, ids [][]byte) error {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = string(id)
	}
	var fetched kadm.FetchOffsetsResponses
	err := c.retry(ctx, func(ctx context.Context) error {
		fetched = kadm.NewClient(c.client).FetchManyOffsets(ctx, names...)
		for _, name := range names {
			group, answered := fetched[name]
			if !answered {
				group.Err = kerr.CoordinatorNotAvailable
			}
			if err := cmp.Or(group.Err, group.Fetched.Error()); err != nil {
				return fmt.Errorf("group %q: %w", name, err)
			}
		}
		return nil
	})
	for i := 0; i < len(ids) && err == nil; i++ {
		err = c.writeOffsets(ids[i], fetched[names[i]].Fetched)
	}
	return err
}

func (c *creation) writeOffsets(group []byte, fetched kadm.OffsetResponses) error {
	for _, topic := range slices.Sorted(maps.Keys(fetched)) {
		for partitions := range slices.Chunk(slices.Sorted(maps.Keys(fetched[topic])), offsetsPerFrame) {
			frame := offsets{Group: group, Topic: topic}
			for _, p := range partitions {
				frame.Partitions = append(frame.Partitions, committed{Partition: p, Offset: fetched[topic][p].At, Metadata: []byte(fetched[topic][p].Metadata)})
			}
			if err := c.writeJSON(kindOffsets, frame); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *creation) copyTopic(ctx context.Context, topic operator.Topic, cut pins) error {
	before := c.place
	if err := c.writeJSON(kindTopic, topic); err != nil {
		return err
	}
	for index := range topic.Partitions {
		partition := operator.Partition{TopicID: topic.ID, Index: index}
		source := pinned{
			source: &remotePartition{cluster: c.cluster, Partition: partition}, pin: cut[partition],
			overtaken: func() error {
				return c.tear(fmt.Errorf("partition %d of topic %q: %w", index, topic.Name, errCompacted))
			},
		}
		err := copyPartition(ctx, source, c.frameWriter, func() { c.Progress(topic.Name, c.at) })
		if errors.Is(err, errTopicDeleted) {
			c.Note("topic %q was deleted meanwhile, so it is left out", topic.Name)
			return c.rewind(before)
		}
		if err != nil {
			return fmt.Errorf("partition %d of topic %q: %w", index, topic.Name, err)
		}
	}
	return nil
}

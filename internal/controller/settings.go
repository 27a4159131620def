package controller

import (
	"math"
	"strconv"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/partition"
)

// Settings are the configs in force for a topic, or for the cluster, parsed.
type Settings struct {
	Log partition.Settings
	// MaxBatchBytes is at most batch.MaxBytes. MaxInflatedBytes bounds each record of a compressed batch.
	MaxBatchBytes, MaxInflatedBytes int
	// MinInSync refuses writes. One that is taken needs a majority whatever it says.
	MinInSync int
	// MaxBehindMs and MaxAheadMs bound how far a record's time is from the broker's.
	MaxBehindMs, MaxAheadMs int64

	codec                          string
	gzipLevel, lz4Level, zstdLevel int

	autoCreate bool
	partitions int
	// replicas is zero for defaultReplicas, or every node if there are fewer.
	replicas int
}

// A setting is one of Kafka's configs. It is honoured if it has apply, held
// at its default if it has fixedBecause, and otherwise tunes a part of Kafka
// that has no counterpart here, and is only recorded.
type setting struct {
	// topic is its name on a topic, and broker on a broker, where it gives the
	// topics' default. Either may be empty.
	topic, broker string
	fallback      string
	values
	apply        func(*Settings, string)
	fixedBecause string
	// nullOnBroker is set where Kafka takes the default from another name, or has none.
	nullOnBroker bool
	// hours is that other name, which is read-only and gives the default in hours.
	hours string
	doc   string
}

const (
	defaultReplicas = 3

	unlimited = "9223372036854775807"
	week      = "604800000"

	replicasName = "default.replication.factor"
	noEffect     = "Has no effect: it tunes a part of Apache Kafka that Quorlog does not have."
	alwaysSynced = "Has no effect: every write is synced, which meets any value."
)

// settings has Kafka 4.4's names, types, ranges and defaults, unless a comment says otherwise.
var settings = []setting{
	{
		topic: "cleanup.policy", broker: "log.cleanup.policy", fallback: "delete", values: listOf("compact", "delete"),
		apply: func(s *Settings, v string) { s.Log.Delete, s.Log.Compact = listHas(v, "delete"), listHas(v, "compact") },
		doc:   "delete drops old records, and compact keeps the last record of each key. With neither, everything is kept.",
	}, {
		topic: "retention.ms", broker: "log.retention.ms", fallback: week, nullOnBroker: true, hours: "log.retention.hours", values: longFrom(-1),
		apply: func(s *Settings, v string) { s.Log.RetentionMs = millis(v) },
		doc:   "How long the delete policy keeps records, or -1 for ever.",
	}, {
		topic: "retention.bytes", broker: "log.retention.bytes", fallback: "-1", values: longFrom(math.MinInt64),
		apply: func(s *Settings, v string) { s.Log.RetentionBytes = max(number(v), -1) },
		doc:   "How much of a partition the delete policy keeps, or -1 for all.",
	}, {
		topic: "segment.ms", broker: "log.roll.ms", fallback: week, nullOnBroker: true, hours: "log.roll.hours", values: longFrom(1),
		apply: func(s *Settings, v string) { s.Log.SegmentMs = millis(v) },
		doc:   "Compaction waits until the new records are this old, or as large as segment.bytes.",
	}, {
		topic: "segment.bytes", broker: "log.segment.bytes", fallback: "1073741824", values: intIn(1<<20, math.MaxInt32),
		apply: func(s *Settings, v string) { s.Log.SegmentBytes = number(v) },
		doc:   "Compaction waits until the new records are this large, or as old as segment.ms.",
	}, {
		topic: "delete.retention.ms", broker: "log.cleaner.delete.retention.ms", fallback: "86400000", values: longFrom(0),
		apply: func(s *Settings, v string) { s.Log.DeleteRetentionMs = millis(v) },
		doc:   "How long compaction keeps a tombstone.",
	}, {
		topic: "min.compaction.lag.ms", broker: "log.cleaner.min.compaction.lag.ms", fallback: "0", values: longFrom(0),
		apply: func(s *Settings, v string) { s.Log.MinCompactionLagMs = millis(v) },
		doc:   "How long a record is safe from compaction.",
	}, {
		topic: "max.compaction.lag.ms", broker: "log.cleaner.max.compaction.lag.ms", fallback: unlimited, values: longFrom(1),
		apply: func(s *Settings, v string) {
			if s.Log.MaxCompactionLagMs = millis(v); v == unlimited {
				s.Log.MaxCompactionLagMs = -1
			}
		},
		doc: "How long a record may wait for compaction.",
	}, {
		topic: "min.cleanable.dirty.ratio", broker: "log.cleaner.min.cleanable.ratio", fallback: "0.5", values: doubleIn(0, 1),
		apply: func(s *Settings, v string) { s.Log.MinDirtyRatio, _ = strconv.ParseFloat(v, 64) },
		doc:   "The share of a partition that must be new for it to be compacted.",
	}, {
		topic: "message.timestamp.type", broker: "log.message.timestamp.type", fallback: "CreateTime", values: oneOf("CreateTime", "LogAppendTime"),
		apply: func(s *Settings, v string) { s.Log.LogAppendTime = v == "LogAppendTime" },
		doc:   "Whether a record has its producer's time or its leader's.",
	}, {
		topic: "message.timestamp.before.max.ms", broker: "log.message.timestamp.before.max.ms", fallback: unlimited, values: longFrom(0),
		apply: func(s *Settings, v string) { s.MaxBehindMs = number(v) },
		doc:   "How far a producer's time may be behind the broker's.",
	}, {
		topic: "message.timestamp.after.max.ms", broker: "log.message.timestamp.after.max.ms", fallback: "3600000", values: longFrom(0),
		apply: func(s *Settings, v string) { s.MaxAheadMs = number(v) },
		doc:   "How far a producer's time may be ahead of the broker's.",
	}, {
		topic: "max.message.bytes", broker: "message.max.bytes", fallback: "1048588", values: intIn(0, math.MaxInt32),
		apply: func(s *Settings, v string) { s.MaxBatchBytes = int(min(number(v), batch.MaxBytes)) },
		doc:   "The largest record batch, both as it is sent and as it is stored. A value above 32 MiB counts as that.",
	}, {
		topic: "max.decompressed.message.bytes", broker: "max.decompressed.message.bytes", fallback: "2147483639", values: intIn(1, math.MaxInt32-8),
		apply: func(s *Settings, v string) { s.MaxInflatedBytes = int(number(v)) },
		doc:   "The largest record in a compressed batch. All of a batch's records may have 64 MiB in any case.",
	}, {
		topic: "compression.type", broker: "compression.type", fallback: "producer",
		values: oneOf("uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"),
		apply:  func(s *Settings, v string) { s.codec = v },
		doc:    "The codec that batches are stored with, or producer for the one that each is sent with.",
	}, {
		topic: "compression.gzip.level", broker: "compression.gzip.level", fallback: "-1", values: gzipLevel,
		apply: func(s *Settings, v string) { s.gzipLevel = int(number(v)) },
		doc:   "The level at which batches are recompressed with gzip.",
	}, {
		topic: "compression.lz4.level", broker: "compression.lz4.level", fallback: "9", values: intIn(1, 17),
		apply: func(s *Settings, v string) { s.lz4Level = int(number(v)) },
		doc:   "The level at which batches are recompressed with lz4: 9 is fast, and all the others are one that is slower and smaller.",
	}, {
		topic: "compression.zstd.level", broker: "compression.zstd.level", fallback: "3", values: intIn(-131072, 22),
		apply: func(s *Settings, v string) { s.zstdLevel = int(number(v)) },
		doc:   "The level at which batches are recompressed with zstd. There are three: below 3, up to 5, and above.",
	}, {
		topic: "min.insync.replicas", broker: "min.insync.replicas", fallback: "1", values: intIn(1, math.MaxInt32),
		apply: func(s *Settings, v string) { s.MinInSync = int(number(v)) },
		doc:   "Writes are refused while fewer replicas are in sync. Each needs a majority in any case.",
	}, {
		broker: "auto.create.topics.enable", fallback: "true", values: boolean,
		apply: func(s *Settings, v string) { s.autoCreate = v == "true" },
		doc:   "Whether asking about a missing topic may create it.",
	}, {
		broker: "num.partitions", fallback: "1", values: intIn(1, MaxNewPartitions),
		apply: func(s *Settings, v string) { s.partitions = int(number(v)) },
		doc:   "The partitions of a new topic that does not say.",
	}, {
		// Kafka's default is 1. This one follows the size of the cluster.
		broker: replicasName, values: intIn(1, math.MaxInt16),
		apply: func(s *Settings, v string) { s.replicas = int(number(v)) },
		doc:   "The replicas of a new topic that does not say: by default 3, or every node if there are fewer.",
	},

	{topic: "remote.storage.enable", fallback: "false", values: boolean, fixedBecause: "there is no tiered storage"},

	{
		topic: "unclean.leader.election.enable", broker: "unclean.leader.election.enable", fallback: "false", values: boolean,
		doc: "Has no effect: a replica that lacks acknowledged records is never elected, so a partition waits for a majority.",
	},
	{broker: "transaction.partition.verification.enable", fallback: "true", values: boolean, doc: "Has no effect: every transaction is verified."},
	{topic: "flush.messages", broker: "log.flush.interval.messages", fallback: unlimited, values: longFrom(1), doc: alwaysSynced},
	{topic: "flush.ms", broker: "log.flush.interval.ms", fallback: unlimited, nullOnBroker: true, values: longFrom(0), doc: alwaysSynced},
	{topic: "file.delete.delay.ms", broker: "log.segment.delete.delay.ms", fallback: "60000", values: longFrom(0)},
	{topic: "index.interval.bytes", broker: "log.index.interval.bytes", fallback: "4096", values: intIn(0, math.MaxInt32)},
	{topic: "segment.index.bytes", broker: "log.index.size.max.bytes", fallback: "10485760", values: intIn(4, math.MaxInt32)},
	{topic: "segment.jitter.ms", broker: "log.roll.jitter.ms", fallback: "0", nullOnBroker: true, hours: "log.roll.jitter.hours", values: longFrom(0)},
	{topic: "preallocate", broker: "log.preallocate", fallback: "false", values: boolean},
	{topic: "local.retention.ms", broker: "log.local.retention.ms", fallback: "-2", values: longFrom(-2)},
	{topic: "local.retention.bytes", broker: "log.local.retention.bytes", fallback: "-2", values: longFrom(-2)},
	{topic: "remote.copy.lag.ms", broker: "log.remote.copy.lag.ms", fallback: "0", values: longFrom(-1)},
	{topic: "remote.copy.lag.bytes", broker: "log.remote.copy.lag.bytes", fallback: "-1", values: longFrom(-1)},
	{topic: "remote.log.copy.disable", fallback: "false", values: boolean},
	{topic: "remote.log.delete.on.disable", fallback: "false", values: boolean},
	{topic: "leader.replication.throttled.replicas", values: throttledReplicas},
	{topic: "follower.replication.throttled.replicas", values: throttledReplicas},
	{broker: "leader.replication.throttled.rate", nullOnBroker: true, values: longFrom(0)},
	{broker: "follower.replication.throttled.rate", nullOnBroker: true, values: longFrom(0)},
	{broker: "replica.alter.log.dirs.io.max.bytes.per.second", nullOnBroker: true, values: longFrom(0)},
	{broker: "num.io.threads", fallback: "8", values: intIn(1, math.MaxInt32)},
	{broker: "num.network.threads", fallback: "3", values: intIn(1, math.MaxInt32)},
	{broker: "num.replica.fetchers", fallback: "1", values: intIn(1, math.MaxInt32)},
	{broker: "num.recovery.threads.per.data.dir", fallback: "2", values: intIn(1, math.MaxInt32)},
	{broker: "background.threads", fallback: "10", values: intIn(1, math.MaxInt32)},
	{broker: "log.cleaner.threads", fallback: "1", values: intIn(0, math.MaxInt32)},
	{broker: "log.cleaner.backoff.ms", fallback: "15000", values: longFrom(0)},
	{broker: "log.cleaner.dedupe.buffer.size", fallback: "134217728", values: longFrom(0)},
	{broker: "log.cleaner.io.buffer.size", fallback: "524288", values: intIn(0, math.MaxInt32)},
	{broker: "log.cleaner.io.buffer.load.factor", fallback: "0.9", values: doubleIn(0, 1)},
	{broker: "log.cleaner.io.max.bytes.per.second", fallback: "1.7976931348623157E308", values: doubleIn(0, math.MaxFloat64)},
	{broker: "group.coordinator.cached.buffer.max.bytes", fallback: "1048588", values: intIn(1<<19, math.MaxInt32)},
	{broker: "group.consumer.assignment.interval.ms", fallback: "1000", values: intIn(0, math.MaxInt32)},
	{broker: "group.consumer.assignor.offload.enable", fallback: "true", values: boolean},
	{broker: "group.share.assignment.interval.ms", fallback: "1000", values: intIn(0, math.MaxInt32)},
	{broker: "group.share.assignor.offload.enable", fallback: "true", values: boolean},
	{broker: "group.streams.assignment.interval.ms", fallback: "1000", values: intIn(0, math.MaxInt32)},
	{broker: "group.streams.assignor.offload.enable", fallback: "true", values: boolean},
	{broker: "share.coordinator.cached.buffer.max.bytes", fallback: "1048588", values: intIn(1<<19, math.MaxInt32)},
	{topic: "errors.deadletterqueue.group.enable", fallback: "false", values: boolean},
	{broker: "errors.deadletterqueue.auto.create.topics.enable", fallback: "false", values: boolean},
	{broker: "follower.fetch.last.tiered.offset.enable", fallback: "false", values: boolean},
	{broker: "remote.fetch.max.wait.ms", fallback: "500", values: intIn(1, math.MaxInt32)},
	{broker: "remote.list.offsets.request.timeout.ms", fallback: "30000", values: longFrom(1)},
	{broker: "remote.log.index.file.cache.total.size.bytes", fallback: "1073741824", values: longFrom(1)},
	{broker: "remote.log.manager.copy.max.bytes.per.second", fallback: unlimited, values: longFrom(1)},
	{broker: "remote.log.manager.fetch.max.bytes.per.second", fallback: unlimited, values: longFrom(1)},
	{broker: "remote.log.manager.copier.thread.pool.size", fallback: "10", values: intIn(1, math.MaxInt32)},
	{broker: "remote.log.manager.expiration.thread.pool.size", fallback: "10", values: intIn(1, math.MaxInt32)},
	{broker: "remote.log.manager.follower.thread.pool.size", fallback: "2", values: intIn(1, math.MaxInt32)},
	{broker: "remote.log.reader.threads", fallback: "10", values: intIn(1, math.MaxInt32)},
}

// A catalog is the settings of one kind of resource, by name.
type catalog map[string]*setting

var topicSettings, brokerSettings = catalogs()

func catalogs() (topics, brokers catalog) {
	topics, brokers = catalog{}, catalog{}
	for i := range settings {
		s := &settings[i]
		topics[s.topic], brokers[s.broker] = s, s
	}
	delete(topics, "")
	delete(brokers, "")
	return topics, brokers
}

func builtInSettings() (built Settings) {
	for _, s := range settings {
		if s.apply != nil {
			s.apply(&built, s.fallback)
		}
	}
	return built
}

// over returns base as changed by configs, which the leader has checked.
func (c catalog) over(base Settings, configs map[string]string) Settings {
	for name, value := range configs {
		if s := c[name]; s != nil && s.apply != nil {
			s.apply(&base, value)
		}
	}
	return base
}

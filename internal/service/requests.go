package service

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/partition"
)

// In the types below, an Err is nil on success. Otherwise it holds the code
// that a Kafka client should get, and its Description says why.

// A TopicRef names a topic by its ID if that is not zero, else by its name.
type TopicRef struct {
	Name string
	ID   [16]byte
}

// A PartitionRef names a partition.
type PartitionRef struct {
	Topic     TopicRef
	Partition int32
}

// A Leader is a partition's leader and its epoch, always as one pair. Its ID
// is -1 if no leader is known.
type Leader struct {
	Broker
	Epoch int32
}

// A ClusterQuery selects the topics to describe.
type ClusterQuery struct {
	AllTopics  bool
	Topics     []TopicRef
	AutoCreate bool
	// MayCreate, if set, limits AutoCreate. It must not block.
	MayCreate func(topic string) bool
}

// A Cluster describes the brokers that may be up and the topics that were asked
// for, in the order asked.
type Cluster struct {
	ID      string
	Brokers []Broker
	// Controller is a live broker that takes topic creations and deletions.
	Controller int32
	Topics     []Topic
}

// A Topic describes a topic and its partitions, in order from 0.
type Topic struct {
	TopicRef
	Err        *kerr.Error
	Partitions []Partition
}

// A Partition describes where a partition's replicas are and how they fare.
type Partition struct {
	Err                       *kerr.Error
	Leader, LeaderEpoch       int32
	Replicas, InSync, Offline []int32
}

// A NewTopic is one topic to create. Partitions and Replicas are -1 for the
// defaults, and must be when Assignment lists each partition's brokers.
type NewTopic struct {
	Name       string
	Partitions int32
	Replicas   int16
	Assignment [][]int32
	Configs    map[string]string

	// auto is set if a client only asked about the topic.
	auto bool
}

// A CreatedTopic is the outcome of a NewTopic.
type CreatedTopic struct {
	TopicRef
	Err         *kerr.Error
	Partitions  int32
	Replicas    int16
	Description controller.Description
}

// A DeletedTopic is the outcome of a deletion.
type DeletedTopic struct {
	TopicRef
	Err *kerr.Error
}

// A Produce is the writes of one request.
type Produce struct {
	Writes []Write
	// Connection is nil unless the request came from a client.
	Connection *Connection
	// Transactor is for the batches that are part of a transaction.
	Transactor txn.Writer
	// Timeout bounds the wait for a majority.
	Timeout time.Duration
	// Copied, if set, may be called before Done. It says that the batches are
	// not read again, so their memory may be reused. It must not block.
	Copied func()
	// Done is called once, when every write has its outcome. It must not
	// block. The batches are not read after that.
	Done func()
}

// A Write is one record batch for one partition, and its outcome.
type Write struct {
	PartitionRef
	// Batch has passed batch.Inspect, which gave Summary, unless Err is set at the start. It is stamped in place.
	Batch   []byte
	Summary batch.Summary
	// These are the batch's, as it was sent, for when it is gone. They are zero if it is found not to be valid.
	Records, Bytes int32
	Sent           partition.Sent

	Err                     *kerr.Error
	BaseOffset, StartOffset int64
	// Culprit, if set, is the place in the batch of a record that Err is about.
	Culprit *int32
	// AppendTime is the records' time under LogAppendTime, and otherwise zero.
	AppendTime int64
	// Leader is set with NOT_LEADER_OR_FOLLOWER.
	Leader Leader
}

// A Fetch is the reads of one request. It ends when MinBytes are there, a
// read has failed or MaxWait has passed.
type Fetch struct {
	// Reads are replaced by their answers. In a session that goes on, they are
	// the reads that have changed, and the answers those that have news.
	Reads              []Read
	MinBytes, MaxBytes int
	MaxWait            time.Duration
	// Rack is the client's, if it would read from a follower there. It is sent only to one that has its Listener.
	Rack, Listener string
	// Committed stops the reads at the last stable offset, and has them list the aborted transactions.
	Committed bool
	// Session is nil for a fetch that stands alone.
	Session *Session
	// MayRead, if set, is asked before each read. It must not block.
	MayRead func(topic string) bool

	// Rest is how long the consumer should wait before it fetches again, to leave the disk to writers.
	Rest time.Duration

	loans Loans
}

// Session epochs with a special meaning. Either closes the session that is named.
const (
	// OpeningEpoch asks for a new session.
	OpeningEpoch = 0
	// ClosingEpoch asks for none.
	ClosingEpoch = -1
)

// A Session is a fetch's place in a series whose reads the node remembers (KIP-227).
type Session struct {
	// ID is replaced by the one for the next fetch, or by zero if there is no session.
	ID int32
	// Epoch counts the session's fetches.
	Epoch int32
	// Owner is the user. To any other, the session does not exist.
	Owner string
	// ByTopicID says how the reads name topics, which must not change in a session.
	ByTopicID bool
	// Forgotten are the partitions that are no longer to be read.
	Forgotten []PartitionRef

	// Err, if set, is why nothing was read.
	Err *kerr.Error
}

// A Read asks for a partition's batches, from the one that holds Offset.
type Read struct {
	PartitionRef
	// LeaderEpoch is the epoch that the client knows, or -1.
	LeaderEpoch int32
	Offset      int64
	MaxBytes    int

	Err *kerr.Error
	// Batches are whole record batches. They are shared: do not change them.
	Batches                              [][]byte
	StartOffset, StableOffset, EndOffset int64
	// Aborted are the transactions among the batches whose records a consumer must pass over.
	Aborted []partition.Aborted
	// Instead, unless zero, is the node to read from. There are then no batches.
	Instead int32
	// Leader is set with NOT_LEADER_OR_FOLLOWER and FENCED_LEADER_EPOCH.
	Leader Leader
}

// Timestamps with a special meaning in an OffsetQuery.
const (
	Latest           = -1
	Earliest         = -2
	MaxTimestamp     = -3
	EarliestLocal    = -4
	LatestTiered     = -5
	EarliestToUpload = -6
)

// An OffsetQuery asks for the first record at or after a time. If there is
// none, the three results are -1.
type OffsetQuery struct {
	PartitionRef
	LeaderEpoch int32
	Timestamp   int64
	// Committed hides all from the last stable offset on.
	Committed bool

	Err                    *kerr.Error
	Offset, FoundTimestamp int64
	FoundEpoch             int32
}

// An EpochQuery asks where a leader epoch ends.
type EpochQuery struct {
	PartitionRef
	LeaderEpoch int32
	Epoch       int32

	Err        *kerr.Error
	FoundEpoch int32
	EndOffset  int64
}

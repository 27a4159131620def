package operator

import "github.com/google/uuid"

// The keys are far from Kafka's and from other vendors'. They never change.
const (
	firstKey = 32000
	lastKey  = 32010
)

// The APIs. Any node takes them, unless the comment says otherwise.
const (
	// DescribeNodes answers with the node's own view, and REQUEST_TIMED_OUT, if the controller has no leader.
	DescribeNodes API[None, Nodes]      = firstKey + iota
	AlterNode     API[NodeChange, None] = firstKey + iota
	// UnpinTopic gives a topic's partitions back to the balancer.
	UnpinTopic    API[TopicName, None] = firstKey + iota
	ExportCatalog API[None, Catalog]   = firstKey + iota
	// ExportGroups lists a coordinator's groups. It is for a node with a replica of that coordinator.
	ExportGroups API[Coordinator, Groups] = firstKey + iota
	// ExportPartition is for the partition's leader.
	ExportPartition API[Partition, Extent] = firstKey + iota
	// BeginRestore is refused unless the cluster has no topics, and has given out no producer id.
	BeginRestore API[ProducerIDs, None] = firstKey + iota
	// ImportBatches appends batches at the offsets that they carry, and skips those that are there already.
	// It is for the leader of a partition whose max.message.bytes is 0, which no producer can write to.
	ImportBatches API[Import, None] = firstKey + iota
	// Testify needs no controller.
	Testify API[Inquiry, Testimony] = firstKey + iota
	// AcknowledgeLosses records that an operator knows of some losses, so that they no longer decide a verdict.
	AcknowledgeLosses API[Losses, None] = firstKey + iota
	// CountCommits answers once every transaction that it counts has all its markers.
	CountCommits API[Counting, Commits] = firstKey + iota
)

// None is a question or an answer with nothing in it.
type None struct{}

// Nodes describes the cluster's nodes, in order of id, and the moves under way.
type Nodes struct {
	// Version is the cluster's.
	Version int `json:"version"`
	// Controller is zero if it has no leader.
	Controller int32  `json:"controller"`
	Nodes      []Node `json:"nodes"`
	Moves      []Move `json:"moves"`
}

// The states of a Node.
const (
	Up = "up"
	// Down is a node that cannot be reached.
	Down = "down"
	// Fenced is a node that has been silent, and has yet to catch up.
	Fenced = "fenced"
	// Lost is a node that has been silent for so long that its replicas are rebuilt elsewhere.
	Lost = "lost"
)

// A Node describes a node.
type Node struct {
	ID       int32  `json:"id"`
	State    string `json:"state"`
	Draining bool   `json:"draining"`
	// Voter says that it votes in the controller's group.
	Voter bool `json:"voter"`
	// Address is that of the listener on which the question came. Listeners has them all, by name.
	Address     string            `json:"address"`
	Listeners   map[string]string `json:"listeners"`
	PeerAddress string            `json:"peer_address"`
	Rack        string            `json:"rack"`
	// Version is the latest cluster version that it knows.
	Version int `json:"version"`
	// Replicas includes those that are Joining or Leaving. The Stranded should leave, and cannot.
	Replicas int `json:"replicas"`
	Joining  int `json:"joining"`
	Leaving  int `json:"leaving"`
	Stranded int `json:"stranded"`
	Leaders  int `json:"leaders"`
	// RoomBytes is how much may yet be copied to it. It is zero if that is not known, and may be negative.
	RoomBytes int64 `json:"room_bytes"`
}

// A Move describes a partition or a coordinator whose replicas are changing.
type Move struct {
	// Group is TOPIC/PARTITION, or a coordinator's name.
	Group    string  `json:"group"`
	Adding   []int32 `json:"adding"`
	Removing []int32 `json:"removing"`
	Bytes    int64   `json:"bytes"`
	Percent  int     `json:"percent"`
}

// The actions of a NodeChange.
const (
	Drain  = "drain"
	Resume = "resume"
	Remove = "remove"
)

// A NodeChange is something to do to a node.
type NodeChange struct {
	Node   int32  `json:"node"`
	Action string `json:"action"`
}

// A TopicName names a topic.
type TopicName struct {
	Topic string `json:"topic"`
}

// A Catalog is the controller's metadata at one moment.
type Catalog struct {
	ClusterID string `json:"cluster_id"`
	ProducerIDs
	// Configs are those set for the whole cluster.
	Configs      map[string]string `json:"configs,omitempty"`
	Topics       []Topic           `json:"topics,omitempty"`
	Coordinators int               `json:"coordinators,omitempty"`
}

// ProducerIDs says which producer ids are taken.
type ProducerIDs struct {
	NextProducerID int64 `json:"next_producer_id"`
}

// A Topic is one in a Catalog.
type Topic struct {
	Name       string    `json:"name"`
	ID         uuid.UUID `json:"id"`
	Partitions int32     `json:"partitions"`
	// Replicas is -1 if the topic leaves that to the cluster.
	Replicas int16             `json:"replicas"`
	Configs  map[string]string `json:"configs,omitempty"`
}

// Counting says what else to do to the commits of transactions. A pause ends by itself after a few seconds.
type Counting struct {
	Pause  bool `json:"pause,omitempty"`
	Resume bool `json:"resume,omitempty"`
}

// Commits are equal only if no transaction has committed in between.
type Commits struct {
	Count int64 `json:"count"`
}

// A Coordinator is one of a Catalog's, from 0.
type Coordinator struct {
	Index int `json:"index"`
}

// Groups are consumer groups' ids. They need not be UTF-8.
type Groups struct {
	IDs [][]byte `json:"ids"`
}

// A Partition names a partition.
type Partition struct {
	TopicID uuid.UUID `json:"topic_id"`
	Index   int32     `json:"index"`
}

// Forgotten says which producers a partition has forgotten: all that they wrote
// is before the offset Before, and their ids are below Below.
type Forgotten struct {
	Before int64 `json:"before"`
	Below  int64 `json:"below"`
}

// An Import names the partition that gets some batches, and the producers that it is then to forget.
type Import struct {
	Partition
	Forgotten Forgotten `json:"forgotten,omitzero"`
}

// An Extent is what a partition holds at one moment.
type Extent struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Compaction may have removed records for the sake of later ones before
	// CompactedBefore, and tombstones before TombstonesBefore.
	CompactedBefore  int64     `json:"compacted_before"`
	TombstonesBefore int64     `json:"tombstones_before"`
	Forgotten        Forgotten `json:"forgotten,omitzero"`
	// No transaction has a batch or a marker from TransactedBefore on.
	TransactedBefore int64 `json:"transacted_before"`
	// StandIns has a batch with no records for each batch that the partition
	// remembers of its producers, in order of offset.
	StandIns []byte `json:"stand_ins,omitempty"`
}

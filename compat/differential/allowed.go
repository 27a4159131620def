package differential

// allowances are the deliberate differences. Each has the name of its row in docs/kafka.md, which gives the reason,
// and expressions for the whole lines that it excuses. Each expression must excuse a line that no earlier one does.
var allowances = map[string][]string{
	"Other APIs": {
		`ApiVersions, .*\.ApiKeys\[(34|3[89]|4[01]|57|64|7[5-9]|8[013-9]|9[0-4])\]: Kafka present, Quorlog absent`,
		`ApiVersions, .*\.ApiKeys\[320\d\d\]: Kafka absent, Quorlog present`,
		`ApiVersions, .*\.ApiKeys\[18\]\.MaxVersion: Kafka 5, Quorlog 4`,
		`ApiVersions, .*\.ApiKeys\[24\]\.MaxVersion: Kafka 5, Quorlog 3`,
		`ApiVersions, .*\.ApiKeys\[28\]\.MaxVersion: Kafka 6, Quorlog 5`,
		`ApiVersions, .*Features\[(eligible.leader.replicas|kraft|metadata|share|streams).version\]: Kafka present, Quorlog absent`,
		`ApiVersions, .*\.SupportedFeatures\[(group|transaction).version\](: Kafka absent, Quorlog present|\.MinVersion: Kafka 0, Quorlog [12])`,
	},
	"No internal topics": {
		`.*\.Topics\[__(consumer_offsets|transaction_state)\]: Kafka present, Quorlog absent`,
		`ListConfigResources, .*\.ConfigResources\[2 __(consumer_offsets|transaction_state)\]: Kafka present, Quorlog absent`,
	},
	"No separate controller": {
		`DescribeQuorum, .*\.Listeners\[CONTROLLER\]: Kafka present, Quorlog absent`,
		`DescribeQuorum, .*\.Listeners\[LOGIN\]: Kafka absent, Quorlog present`,
		`DescribeQuorum, .*\.ReplicaDirectoryID: Kafka no id, Quorlog some id`,
	},
	"Other configs": {
		`.*\.Configs\[(auto.create.topics.enable|num.partitions)\]\.ReadOnly: Kafka true, Quorlog false`,
		`ListConfigResources, .*\.ConfigResources\[8 1\]: Kafka present, Quorlog absent`,
		`(Describe|IncrementalAlter)Configs, .*, a (logger|group): .*: Kafka NONE, Quorlog INVALID_REQUEST`,
	},
	"Settings that would not hold": {
		`IncrementalAlterConfigs, brokers, (a default for topics on one broker|an unknown config): .*: Kafka NONE, Quorlog INVALID_REQUEST`,
		`CreateACLs, creating, (a group of users|a host's name): .*: Kafka NONE, Quorlog INVALID_REQUEST`,
		`AlterClientQuotas, rates, a share of the threads: .*: Kafka NONE, Quorlog INVALID_REQUEST`,
	},
	"The first sequence": {
		`Produce, idempotent, a (first batch|new producer) that does not start at 0: .*: Kafka NONE, Quorlog NOT_ENOUGH_REPLICAS`,
		`Produce, transactional, a first batch that does not start at 0: .*: Kafka NONE, Quorlog NOT_ENOUGH_REPLICAS`,
	},
	"Malformed batches": {
		`Produce, sloppy batches, .*: Kafka NONE, Quorlog INVALID_RECORD`,
	},
	"A refused batch": {
		`Produce, .*\.LogStartOffset: Kafka -1, Quorlog 0`,
		`Produce, bad batches, a time in the future: .*\.ErrorRecords\[0\]\.RelativeOffset: Kafka 0, Quorlog 1`,
		`Produce, bad batches, a time in the future: .*\.ErrorRecords\[1\]: Kafka present, Quorlog absent`,
	},
	"A repeated batch": {
		`Produce, .*again: .*\.LogAppendTime: Kafka the records' time \+ (0|1000), Quorlog -1`,
	},
	"Repeats": {
		`(DescribeConfigs|DescribeGroups|OffsetFetch), .* twice: .* again\]: Kafka present, Quorlog absent`,
		`DeleteACLs, filters, a filter twice: \.Results\[1\]\.MatchingACLs.*: Kafka present, Quorlog absent`,
		`(Produce|Fetch|ListOffsets), .*, a partition twice: .* again\]: Kafka absent, Quorlog present`,
		`AlterClientQuotas, rates, a type twice: \.Entries.*: Kafka (present, Quorlog absent|absent, Quorlog INVALID_REQUEST)`,
	},
	"Nothing for nothing": {
		`CreateTopics, valid, only validating: .*\.TopicID: Kafka some id, Quorlog no id`,
		`ElectLeaders, with nothing to do, all partitions: \.Topics\[orders\]: Kafka present, Quorlog absent`,
		`Fetch, sessions, opening with no partitions: \.SessionID: Kafka session #2, Quorlog 0`,
	},
	"A new topic": {
		`Metadata, creating, a new topic: .*: Kafka UNKNOWN_TOPIC_OR_PARTITION, Quorlog NONE`,
	},
	"Replicas do not fetch": {
		`Fetch, .*, as a replica that is ahead: .*: Kafka NONE, Quorlog OFFSET_OUT_OF_RANGE`,
		`Fetch, .*, as a replica that has diverged: .*\.DivergingEpoch\.\w+: Kafka \d+, Quorlog -1`,
		`Fetch, .*, as a replica that has diverged: .*\.RecordBatches\[0\]: Kafka absent, Quorlog present`,
	},
	"Followers": {
		`Fetch, .*, at a follower: (.*: Kafka NONE, Quorlog NOT_LEADER_FOR_PARTITION|\.Brokers\[2\]: Kafka absent, Quorlog present)`,
	},
	"Assignments": {
		`ConsumerGroupHeartbeat, joining, the first member: \.Assignment\.Topics\[orders\]: Kafka present, Quorlog absent`,
		`ConsumerGroupHeartbeat, sharing, the first lets go: \.Assignment: Kafka null, Quorlog present`,
	},
	"Members that are behind": {
		`ConsumerGroupHeartbeat, invalid, (an unknown|a classic) group: .*: Kafka GROUP_ID_NOT_FOUND, Quorlog UNKNOWN_MEMBER_ID`,
		`OffsetFetch, consumer members, an old epoch: .*: Kafka STALE_MEMBER_EPOCH, Quorlog NONE`,
		`OffsetCommit, classic members, an unknown member and topic: .*: Kafka UNKNOWN_TOPIC_OR_PARTITION, Quorlog UNKNOWN_MEMBER_ID`,
	},
	"Older tools": {
		`DescribeGroups, states, as a classic group: .*: Kafka GROUP_ID_NOT_FOUND, Quorlog NONE`,
	},
	"Fencing": {
		`InitProducerID, transactional, with a transaction open: \.ProducerEpoch: (Kafka 3, Quorlog 2|Kafka 4, Quorlog 3)`,
		`DescribeProducers, .*\.CoordinatorEpoch: Kafka -1, Quorlog 0`,
	},
	"Hanging transactions": {
		`DescribeProducers, .*\.LastTimestamp: Kafka the records' time \+ 1000, Quorlog now`,
		`ListTransactions, filters, by a (long|short) duration: \.TransactionStates\[(idle|done) .*: Kafka present, Quorlog absent`,
		`WriteTxnMarkers, .*, no open transaction: .*: Kafka NONE, Quorlog INVALID_TXN_STATE`,
		`WriteTxnMarkers, .*, a commit: .*: Kafka NONE, Quorlog INVALID_REQUEST`,
	},
	"Users": {
		`SASLAuthenticate, logins, an unknown user: .*: Kafka SASL_AUTHENTICATION_FAILED, Quorlog NONE`,
		`AlterUserSCRAMCredentials, passwords, both mechanisms at once: .*: Kafka DUPLICATE_RESOURCE, Quorlog NONE`,
	},
	"Plain refusals": {
		`CreateACLs, creating, (any operation|any resource|a pattern that only matches): .*: Kafka UNKNOWN_SERVER_ERROR, Quorlog INVALID_REQUEST`,
		`IncrementalAlterConfigs, operations, an unknown operation: .*: Kafka UNKNOWN_SERVER_ERROR, Quorlog INVALID_REQUEST`,
		`Produce, bad batches, (an unknown codec|gzip that is not): .*: Kafka UNKNOWN_SERVER_ERROR, Quorlog INVALID_RECORD`,
		`(Create|Describe|Delete)ACLs, .*an unknown (permission|operation): answer: Kafka closes the connection, Quorlog INVALID_REQUEST`,
	},
}

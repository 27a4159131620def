// Command compat checks Quorlog with real Kafka clients and tools. Each check has a new cluster of three processes.
//
//	go -C compat run . [-scenarios roundtrip,group,transactions,tools,security] [-clients NAME,...] [-parallel N] [-broker kafka]
//
// # roundtrip
//
// Each of kcat, franz-go and java, with its default settings, writes a file (-file), a line to a record, to a topic of
// one partition and three replicas, and reads that partition back. Then kcat and the Java client do the same with 2 MiB
// of Go's source and each codec, and the stored batches must really be compressed.
//
// # group
//
// Each of java, java-848, librdkafka, librdkafka-848, franz-go and sarama runs three member processes while records
// are written to six partitions. One member leaves, another joins, the coordinator's node is killed and restarted, and
// a member is killed. The check fails if a record is skipped, an acknowledged commit is lost, a partition has two
// owners, or the failover or the restart forces a rebalance. It counts the records that are read again.
//
// The suffix -848 means the protocol of KIP-848, whose check waits 45 s for the killed member's session to end.
// To add a client, write a program that speaks the line protocol in member.go.
//
// # transactions
//
// All of these run while one node after another is killed and started again.
//
//   - franz-go runs its own TestGroupETL and TestTxnEtl, also with no kills.
//   - streams is a Kafka Streams application with exactly_once_v2 and a state store, which is itself killed once. Its
//     counts must be exact.
//   - java (Kafka's TransactionalMessageCopier) and librdkafka copy a topic in transactions, and abort a third of them.
//     Each record must arrive once.
//
// Kafka's TransactionsCommand is among the tools.
//
// # tools
//
// Kafka's own command-line tools must print what the transcripts in transcripts/ say. To add a tool, add a transcript:
// transcript.go has the format.
//
// # security
//
// Each of java, kcat (which is librdkafka) and franz-go writes and reads over TLS, with a client certificate and with
// each SASL mechanism. A wrong password and a user with no ACL must be refused for that reason. Kafka's AclCommand and
// ConfigCommand play the transcripts in transcripts/secured/. It does not run against Kafka.
//
// # What it needs
//
// kcat; Java 17 or later, and Maven; and Python 3 with venv, into which it installs librdkafka, in target/venv.
// Only the chosen clients' are needed. With -broker kafka it runs against Apache Kafka instead, which tells a fault of
// Quorlog's from one of the check's.
package main

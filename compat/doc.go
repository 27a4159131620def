// Command compat checks Quorlog with real Kafka clients and tools. Each check has a new cluster of three processes.
//
//	go -C compat run . [-quick | -scenarios NAME,...] [-clients NAME,...] [-parallel N] [-broker kafka]
//
// Each heading below is a scenario, and -quick runs the part that CI does. The checks are the Go files here, and main.go
// lists them. The programs that they run on each client are in golang/, java/, javascript/ and python/.
//
// # differential
//
// The same raw requests, valid and invalid, go to Kafka and to Quorlog at every version that Quorlog advertises, and
// the answers must agree but for what docs/kafka.md lists. Package differential says how to add a case.
//
// # basics
//
// Each of java, librdkafka, sarama, kafka-go, kafkajs, kafka-python and aiokafka, with its default settings:
//
//   - creates, lists, describes, configures, grows and deletes topics, and gets Kafka's errors for bad requests;
//   - writes with each of its codecs, and franz-go must read the same keys, values, headers, timestamps and order;
//   - reads what franz-go has written with each codec, in a group that must resume at its commit;
//   - shares six partitions between two members, which leave for a third to go on;
//   - lists, describes and deletes those groups, and reads their offsets.
//
// To add a client, write a program for each of the line protocols in driver.go and member.go.
//
// # roundtrip
//
// Each of kcat, franz-go and java, with its default settings, writes a file (-file), a line to a record, to a topic of
// one partition and three replicas, and reads that partition back. Then kcat and the Java client do the same with 2 MiB
// of Go's source and each codec, and the stored batches must really be compressed.
//
// # group
//
// Each client of basics, and franz-go, java-848 and librdkafka-848, runs three member processes while records are
// written to six partitions. One member leaves, another joins, the coordinator's node is killed and restarted, and
// a member is killed. The check fails if a record is skipped, an acknowledged commit is lost, a partition has two
// owners, or the failover or the restart forces a rebalance. It counts the records that are read again.
//
// The suffix -848 means the protocol of KIP-848, whose check waits 45 s for the killed member's session to end.
//
// # transactions
//
// All of these run while one node after another is killed and started again.
//
//   - franz-go runs its own TestGroupETL and TestTxnEtl.
//   - streams is a Kafka Streams application with exactly_once_v2 and a state store, which is itself killed once. Its
//     counts must be exact.
//   - java (Kafka's TransactionalMessageCopier) and librdkafka copy a topic in transactions, and abort a third of them.
//     Each record must arrive once.
//
// Kafka's TransactionsCommand is among the tools.
//
// # kgo
//
// All the tests of franz-go's pkg/kgo run, with 25,000 records where they would use 500,000. A test may skip itself only
// for a reason that kgo.go lists, and two may fail for want of the topic __consumer_offsets. Some dial 127.0.0.1:1, to be refused.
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
// # connect
//
// Two workers of Kafka Connect run Debezium, exactly once, on a PostgreSQL that the check starts. A table is changed
// while each node is killed, and then the worker with the task. The topic must replay to exactly the table, with no
// change repeated, and a sink's file must have every change.
//
// # mirror
//
// It follows docs/migrating.md, with that page's commands and properties: MirrorMaker 2 copies Apache Kafka into Quorlog
// while each node is killed, and MirrorMaker too. Records, configs and ACLs must be the same, and two groups must
// resume with nothing skipped. Then it copies back. It does not run against Kafka.
//
// # What it needs
//
// kcat; Java 17 or later, and Maven; Python 3.10 or later with venv, for target/venv; and Node.js 20 or later with npm.
// The scenario connect needs PostgreSQL's server, with initdb or pg_config on the PATH.
// Only the chosen clients' are needed. With -broker kafka it runs against Apache Kafka instead, which tells a fault of
// Quorlog's from one of the check's.
package main

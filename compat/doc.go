// Command compat checks that real Kafka clients, with their default settings, read back from Quorlog the bytes that they wrote.
//
//	go -C compat run . [-file PATH] [-clients kcat,franz-go,java] [-broker kafka]
//
// It starts three Quorlog processes. Each client writes a file, a line to a record, to a topic of one partition and
// three replicas, and reads that partition back. Then kcat and the Java client do the same with 2 MiB of Go's source
// and each codec, and the stored batches must really be compressed.
//
// It needs kcat, Java 17 or later, and Maven. With -broker kafka it runs against Apache Kafka instead, which tells a
// fault of Quorlog's from one of the check's.
package main

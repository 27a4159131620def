// Package load writes records to a Kafka-protocol cluster as fast as it takes them or at a fixed rate, and checks that they can be read back.
//
// It shares the machine with the brokers, so at full speed it allocates nothing and reads no clock per record.
package load

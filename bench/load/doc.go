// Package load writes records to a Kafka-protocol cluster as fast as it takes them, and checks that they can be read back.
//
// It shares the machine with the brokers, so it allocates nothing and reads no clock per record.
package load

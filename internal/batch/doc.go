// Package batch validates, stamps and reads Kafka record batches (magic 2),
// which stay flat bytes from the producer to the consumer.
//
// Only Validate takes untrusted bytes. The methods of Batch assume a batch that
// has passed it. Everything may be called from any goroutine.
package batch

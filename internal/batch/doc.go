// Package batch validates, stamps, reads, filters and recompresses Kafka record batches (magic 2),
// which stay flat bytes from the producer to the consumer.
//
// Only Inspect takes untrusted bytes. The methods of Batch assume a batch that
// has passed it. Everything may be called from any goroutine.
package batch

// Package service is a node's controller and partitions as any goroutine may
// use them. Each call crosses to the engine's goroutine once, does its work
// there, and comes back with answers in Kafka's terms.
package service

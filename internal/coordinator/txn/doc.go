// Package txn coordinates Kafka's transactions, in both protocols.
//
// A transactional id chooses one of a few coordinators, each a state machine on
// a Raft group of its own. It records the id's producer, and the participants of
// its open transaction: partitions, and consumer groups. A participant takes no
// write before it is on record, and is sent a marker once the transaction's end
// is. So a new leader knows every place that needs one.
//
// Nodes put their questions to each other through a courier, which repeats each
// until it is answered. Any of them may arrive late or twice: a marker bears its
// transaction's serial number, so it can never end another.
//
// Everything here belongs to the engine's goroutine, and each request's done is
// called there, once.
package txn

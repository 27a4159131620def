// Package differential sends the same requests to Apache Kafka and to Quorlog, and compares the answers.
//
// A case is a script about one API (cases_*.go). It is played against both brokers, at every version that Quorlog
// advertises. A user with no ACL tries its first request too. Each pair of answers is then compared field by field:
//
//   - standins.go replaces what no two brokers share, such as ids, ports and times. Any other field counts as it is.
//   - allowed.go names the differences that are deliberate. docs/kafka.md gives their reasons.
//
// The test fails on any other difference, on an allowed one that does not occur or is not in the docs, and on an
// advertised version of which Kafka has not both accepted a request and refused one.
//
// Most cases run on one node that has SASL and ACLs. Those about replicas run on three that have neither.
package differential

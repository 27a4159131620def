// Package chaos tests real "quorlog serve" processes through a real Kafka client.
//
// A Workload writes and reads a Topic, and keeps a History of all that it was
// told. Meanwhile a nemesis kills, pauses, cuts off and empties nodes. Check
// then holds the history against what the topic has in the end. Run does all
// that, and needs a Unix system.
//
// A Scenario plays one of an operator's procedures, or one failure, under the
// same load and checks.
//
// Soak uses every feature at once for a long time, to find what leaks. A history
// would grow with it, so its load checks each record as it passes, in a ledger.
//
// A seed fixes the faults, but neither their timing against the load nor who
// leads. So unlike a run of the simulator, a run here cannot be replayed exactly.
package chaos

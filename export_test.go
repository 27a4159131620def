package quorlog

// OpenOn and RecoverOn take a disk that can lose power.
var (
	OpenOn    = open
	RecoverOn = recoverNode
)

// Abandon starts to stop a node with no hand-over.
func Abandon(n *Node) { n.host.Abandon() }

// HeldBytes returns how much of the node's budget is in use.
func HeldBytes(n *Node) int64 { return n.budget.usedBytes.Load() }

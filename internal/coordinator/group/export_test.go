package group

// Active returns how many groups the node's leaders keep in their overlays.
func (n *Node) Active() (count int) {
	for _, c := range n.coordinators {
		if c != nil && c.overlay != nil {
			count += len(c.overlay.groups)
		}
	}
	return count
}

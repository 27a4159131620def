package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/quorlog/quorlog/internal/raft"
)

// ErrNotLoopback refuses a listener that other machines could reach with no authentication.
var ErrNotLoopback = errors.New("only loopback addresses, such as 127.0.0.1, may be used without authentication")

// Listen listens on address, which must be a loopback one unless it may be
// exposed. It binds the very address that it has checked, so no other is ever open.
func Listen(address string, mayExpose bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if err := CheckLoopback(resolved); err != nil && !mayExpose {
		return nil, err
	}
	return new(net.ListenConfig).Listen(context.Background(), "tcp", resolved.String())
}

// CheckLoopback refuses an IP address that is not a loopback one. It passes
// what has none, such as a Unix socket.
func CheckLoopback(address net.Addr) error {
	name, _, err := net.SplitHostPort(address.String())
	if ip, notIP := netip.ParseAddr(name); err == nil && (name == "" || notIP == nil && !ip.Unmap().IsLoopback()) {
		return ErrNotLoopback
	}
	return nil
}

// CheckPeers refuses a list of peers that could not work.
func CheckPeers(peers map[int]string) (map[raft.NodeID]string, error) {
	checked, owners := map[raft.NodeID]string{}, map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(peers)) {
		node, err := CheckID(id)
		if err != nil {
			return nil, err
		}
		address := peers[id]
		if _, _, err := SplitAddress(address); err != nil {
			return nil, fmt.Errorf("peer %d: %w", id, err)
		}
		if other, taken := owners[address]; taken {
			return nil, fmt.Errorf("peers %d and %d both have the address %q: give each its own", other, id, address)
		}
		checked[node], owners[address] = address, id
	}
	return checked, nil
}

// CheckID refuses what cannot be a node's id.
func CheckID(id int) (raft.NodeID, error) {
	if id < 1 || id > math.MaxInt32 {
		return 0, fmt.Errorf("a node's id is a number from 1 to %d, not %d", math.MaxInt32, id)
	}
	return raft.NodeID(id), nil
}

// SplitAddress splits an address that others are to dial.
func SplitAddress(address string) (name string, port int, err error) {
	name, portText, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || name == "" || number == 0 {
		return "", 0, fmt.Errorf("%q is not an address: write HOST:PORT", address)
	}
	return name, int(number), nil
}

package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"

	"github.com/quorlog/quorlog/internal/raft"
)

// ErrNotLoopback refuses a listener that other machines could reach with no authentication.
var ErrNotLoopback = errors.New("only loopback addresses, such as 127.0.0.1, may be used without authentication")

// ListenLoopback listens on address, if it is a loopback one. It checks before
// it binds, so no other address is ever open.
func ListenLoopback(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if err := CheckLoopback(resolved); err != nil {
		return nil, err
	}
	return new(net.ListenConfig).Listen(context.Background(), "tcp", resolved.String())
}

// CheckLoopback refuses a TCP address that is not a loopback one.
func CheckLoopback(address net.Addr) error {
	tcp, isTCP := address.(*net.TCPAddr)
	if isTCP && !tcp.IP.IsLoopback() {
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

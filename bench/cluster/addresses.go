package cluster

import (
	"net"
	"strconv"
	"strings"
)

// FreeAddresses returns distinct loopback addresses on which nothing listens.
func FreeAddresses(count int) ([]string, error) {
	addresses := make([]string, count)
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}

// memberList formats addresses as 1=A,2=B,3=C, with the given separator in place of "=".
func memberList(addresses []string, separator string) string {
	members := make([]string, len(addresses))
	for i, address := range addresses {
		members[i] = strconv.Itoa(i+1) + separator + address
	}
	return strings.Join(members, ",")
}

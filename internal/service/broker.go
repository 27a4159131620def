package service

import (
	"encoding/json"
	"net"
	"strconv"
)

// A Broker is a node as Kafka clients see it. The directory stores it, as the node's Info.
type Broker struct {
	ID        int32      `json:"id"`
	Rack      string     `json:"rack,omitempty"`
	Endpoints []Endpoint `json:"endpoints"`
}

// BrokerOf reads what a node has said of itself. It has no endpoints if it has said nothing.
func BrokerOf(info []byte) (broker Broker) {
	_ = json.Unmarshal(info, &broker)
	return broker
}

// An Endpoint is where the clients of one listener reach a broker.
type Endpoint struct {
	Listener string `json:"listener"`
	Host     string `json:"host"`
	Port     int32  `json:"port"`
}

// Address returns HOST:PORT.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// An Advertised broker is one as the clients of one listener see it.
type Advertised struct {
	ID   int32
	Rack string
	Endpoint
}

// On reports false if the broker has no such listener, as while one is added node by node.
func (b Broker) On(listener string) (Advertised, bool) {
	for _, endpoint := range b.Endpoints {
		if endpoint.Listener == listener {
			return Advertised{ID: b.ID, Rack: b.Rack, Endpoint: endpoint}, true
		}
	}
	return Advertised{ID: -1, Endpoint: Endpoint{Port: -1}}, false
}

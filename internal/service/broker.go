package service

import (
	"encoding/json"
	"net"
	"strconv"
)

// A Broker is a node as Kafka clients see it.
type Broker struct {
	ID        int32
	Rack      string
	Endpoints []Endpoint
}

// BrokerOf reads what a node has said of itself. It has no endpoints if it has said nothing.
func BrokerOf(info []byte) (broker Broker) {
	_ = json.Unmarshal(info, &broker)
	return broker
}

// An Endpoint is where the clients of one listener reach a broker.
type Endpoint struct {
	Listener string
	Host     string
	Port     int32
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

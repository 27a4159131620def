package kafka_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/service"
)

// startTwoFaced starts three nodes that advertise inside.test:ID. The first two
// also advertise outside.test:ID. It returns where node 1 really has those listeners.
func startTwoFaced(t *testing.T) (inside, outside string) {
	var ports []net.Listener
	free := func() string {
		port, err := net.Listen("tcp", "127.0.0.1:0")
		wantEqual(t, "listen", err, nil)
		ports = append(ports, port)
		return port.Addr().String()
	}
	peers := map[int]string{1: free(), 2: free(), 3: free()}
	var configs []broker.Config
	for id := 1; id <= 3; id++ {
		config := broker.Config{ID: id, InMemory: true, Peers: peers, Listen: free(), Advertise: fmt.Sprint("inside.test:", id)}
		if id < 3 {
			config.Listeners = []broker.Listener{{Name: "Outside", Listen: free(), Advertise: fmt.Sprint("outside.test:", id)}}
		}
		configs = append(configs, config)
	}
	for _, port := range ports {
		port.Close()
	}
	for _, config := range configs {
		b, err := broker.Open(config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { b.Close() })
	}
	return configs[0].Listen, configs[0].Listeners[0].Listen
}

func TestEveryAnswerNamesBrokersOnTheClientsListener(t *testing.T) {
	inside, outside := startTwoFaced(t)
	dial := func(address string) *wire {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		return newWire(t, conn)
	}
	w := dial(inside)
	eventually(t, "three brokers", func() bool {
		return len(ask[*kmsg.MetadataResponse](w, &kmsg.MetadataRequest{Version: 9}).Brokers) == 3
	})
	create := createRequest(7, "t", -1, -1)
	create.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Partition: 0, Replicas: []int32{2}}, {Partition: 1, Replicas: []int32{3}}}
	topic := service.TopicRef{Name: "t", ID: ask[*kmsg.CreateTopicsResponse](w, create).Topics[0].TopicID}
	groups := strings.Split("abcdefghijklmnopqrstuvwxyz", "")

	for address, want := range map[string][]string{inside: {"inside.test:1", "inside.test:2", "inside.test:3"}, outside: {"outside.test:1", "outside.test:2"}} {
		w, named := dial(address), map[string][]string{}
		add := func(api, host string, port int32) { named[api] = append(named[api], fmt.Sprint(host, ":", port)) }
		metadata := ask[*kmsg.MetadataResponse](w, &kmsg.MetadataRequest{Version: 9})
		for _, b := range metadata.Brokers {
			add("Metadata", b.Host, b.Port)
		}
		for _, b := range ask[*kmsg.DescribeClusterResponse](w, &kmsg.DescribeClusterRequest{EndpointType: 1}).Brokers {
			add("DescribeCluster", b.Host, b.Port)
		}
		for _, n := range ask[*kmsg.DescribeQuorumResponse](w, describeQuorumRequest(2, 0)).Nodes {
			for _, l := range n.Listeners {
				add("DescribeQuorum", l.Host, int32(l.Port))
			}
		}
		for _, c := range ask[*kmsg.FindCoordinatorResponse](w, &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: groups}).Coordinators {
			if c.ErrorCode == 0 {
				add("FindCoordinator", c.Host, c.Port)
			}
		}
		// Node 1 holds neither partition, so it can only hint at the others.
		add("Produce", strings.TrimSuffix(want[0], ":1"), 1)
		add("Fetch", strings.TrimSuffix(want[0], ":1"), 1)
		for _, b := range ask[*kmsg.ProduceResponse](w, produceRequest(10, topic, plainBatch("a"), plainBatch("b"))).Brokers {
			add("Produce", b.Host, b.Port)
		}
		for _, b := range ask[*kmsg.FetchResponse](w, fetchRequest(16, topic, 0, 0, 0)).Brokers {
			add("Fetch", b.Host, b.Port)
		}
		client, err := kgo.NewClient(kgo.SeedBrokers(address), operator.Versions())
		wantEqual(t, "client", err, nil)
		defer client.Close()
		nodes, err := operator.DescribeNodes.Ask(bounded(t), client.SeedBrokers()[0], operator.None{})
		wantEqual(t, "DescribeNodes", err, nil)
		for _, n := range nodes.Nodes {
			if n.Address != "" {
				named["DescribeNodes"] = append(named["DescribeNodes"], n.Address)
			}
		}

		for _, api := range []string{"Metadata", "DescribeCluster", "DescribeQuorum", "FindCoordinator", "Produce", "Fetch", "DescribeNodes"} {
			if got := slices.Compact(slices.Sorted(slices.Values(named[api]))); !slices.Equal(got, want) {
				t.Errorf("%s names %q, want %q", api, got, want)
			}
		}
		if unreachable := metadata.Topics[0].Partitions[1]; address == outside {
			wantCode(t, "a partition on the node that lacks the listener", unreachable.ErrorCode, kerr.ListenerNotFound)
			wantEqual(t, "its leader", unreachable.Leader, -1)
		}
	}
}

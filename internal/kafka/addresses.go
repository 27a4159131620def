package kafka

// Every answer that names a broker gives its address on the client's own
// listener. A broker that lacks that listener is left out, as in Kafka.

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/service"
)

// advertised returns those of the brokers that the client can reach.
func (c *connection) advertised(brokers []service.Broker) []service.Advertised {
	var reachable []service.Advertised
	for _, broker := range brokers {
		if advertised, ok := broker.On(c.listener.Name); ok {
			reachable = append(reachable, advertised)
		}
	}
	return reachable
}

// hideUnreachableLeaders keeps an answer from naming a leader whose address it does not give.
func (c *connection) hideUnreachableLeaders(cluster service.Cluster, version int16) {
	for _, broker := range cluster.Brokers {
		if _, ok := broker.On(c.listener.Name); ok {
			continue
		}
		for _, topic := range cluster.Topics {
			for i := range topic.Partitions {
				if p := &topic.Partitions[i]; p.Leader == broker.ID {
					if p.Leader, p.Err = -1, kerr.ListenerNotFound; version < 6 {
						p.Err = kerr.LeaderNotAvailable // The client predates that code.
					}
				}
			}
		}
	}
}

func (c *connection) describeNodes(ctx context.Context, none operator.None) (operator.Nodes, *kerr.Error) {
	nodes, err := c.backend.DescribeNodes(ctx, none)
	for i := range nodes.Nodes {
		nodes.Nodes[i].Address = nodes.Nodes[i].Listeners[c.listener.Name]
	}
	return nodes, err
}

// leaderHints are the brokers that a response names as leaders.
type leaderHints struct {
	listener string
	brokers  []service.Advertised
}

// add reports whether a partition's answer should point to this leader.
func (h *leaderHints) add(err *kerr.Error, leader service.Leader) bool {
	if code := kafkaerr.Code(err); code != kerr.NotLeaderForPartition.Code && code != kerr.FencedLeaderEpoch.Code {
		return false
	}
	broker, reachable := leader.On(h.listener)
	if reachable && !slices.Contains(h.brokers, broker) {
		h.brokers = append(h.brokers, broker)
	}
	return reachable
}

package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	settlingMembers = 100
	// kafkaPrompt waits for nothing, and has its consumers' heartbeats always as brisk as Quorlog's are during a change.
	kafkaPrompt = "kafka-prompt"
)

var settlingProtocols = map[string][]kgo.Opt{"classic": classicProtocol, "consumer": consumerProtocol}

// groupSettleRow compares how long a new group takes, from its first join until each member has its final share.
func groupSettleRow() row {
	w := groupWork{partitions: settlingMembers, measure: (*brokers).settleGroup}
	noSlower := target{{{less: true, against: kafkaShipped, times: 1}, {less: true, against: kafkaPrompt, times: 1}}}
	return row{
		name:  "group-settle",
		cells: []cell{{"classic", "ms", noSlower}, {"consumer", "ms", noSlower}},
		systems: []system{w.system(ours), w.system(kafkaShipped), w.system(kafkaPrompt,
			"group.initial.rebalance.delay.ms=0", "group.consumer.assignment.interval.ms=0",
			"group.consumer.heartbeat.interval.ms=50", "group.consumer.min.heartbeat.interval.ms=50",
		)},
	}
}

func (b *brokers) settleGroup(ctx context.Context, cell string) (sample, error) {
	t, err := startTeam(b.Brokers, b.env.newName(), settlingMembers, settlingMembers, settlingProtocols[cell])
	if err != nil {
		return sample{}, err
	}
	defer t.close()
	s, err := t.settle(ctx)
	return sample{score: float64(s.took) / float64(time.Millisecond), figures: []figure{{"revoked", float64(s.revoked)}}}, err
}

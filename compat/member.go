package main

// A member is a program that reads one topic as part of a group. Its last arguments are
//
//	NAME BROKERS GROUP TOPIC SESSION_MS HEARTBEAT_MS
//
// It starts at the earliest offset where there is no commit, commits after each poll, and leaves the group when its
// standard input ends. It prints these events, each with one write, since a group's members share one pipe:
//
//	NAME assigned PARTITION...          at each rebalance, even if it gains nothing
//	NAME revoked PARTITION...           also for partitions that it has lost
//	NAME record PARTITION OFFSET VALUE  before it commits the record
//	NAME committed PARTITION OFFSET     once the coordinator has acknowledged it

import (
	"context"
	"strings"
	"time"
)

// The timings of the classic protocol. The session is the shortest that Kafka allows by default.
const (
	memberSession   = 6 * time.Second
	memberHeartbeat = 500 * time.Millisecond
)

// memberClients are the clients that have a member program. The suffix -848 chooses the protocol of KIP-848.
var memberClients = []string{"java", "java-848", "librdkafka", "librdkafka-848", "franz-go", "sarama", "kafka-go", "kafkajs", "kafka-python", "aiokafka"}

// memberCommand returns the command that runs a client's member, less its last arguments.
func (p *programs) memberCommand(ctx context.Context, client string) ([]string, error) {
	protocol := "classic"
	library, modern := strings.CutSuffix(client, "-848")
	if modern {
		protocol = "consumer"
	}
	command, err := p.clientProgram(ctx, library, "member")
	if library == "java" || library == "librdkafka" {
		command = append(command, protocol)
	}
	return command, err
}

// Package golang holds the programs on the Go clients. They are part of the compat command, which runs one in a
// process of its own when it is given -program.
package golang

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

type program func(ctx context.Context, args []string) error

var programs = map[string]program{
	"franz-go-member": asMember(member.franz),
	"kafka-go-driver": asDriver(newKafkaGoDriver),
	"kafka-go-member": asMember(member.kafkaGo),
	"sarama-driver":   asDriver(newSaramaDriver),
	"sarama-member":   asMember(member.sarama),
}

// Run runs the named program on the standard streams.
func Run(ctx context.Context, name string, args []string) error {
	run := programs[name]
	if run == nil {
		return fmt.Errorf("no program is called %q: choose from %s", name, slices.Sorted(maps.Keys(programs)))
	}
	return run(ctx, args)
}

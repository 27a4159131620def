package main

import (
	"context"

	"github.com/quorlog/quorlog/compat/kafkaconnect"
)

func connectChecks(ctx context.Context, p *programs, _ string) ([]check, error) {
	checks, err := kafkaconnect.Prepare(ctx, p.workspace)
	return []check{{name: "debezium", run: checks.Debezium}}, err
}

func mirrorChecks(ctx context.Context, p *programs, _ string) ([]check, error) {
	if *brokerName != "quorlog" {
		return nil, nil // The set-up is Quorlog's own.
	}
	checks, err := kafkaconnect.Prepare(ctx, p.workspace)
	return []check{{name: "kafka to quorlog", run: checks.Mirror}}, err
}

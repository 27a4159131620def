package main

import (
	"context"
	"path/filepath"

	"github.com/quorlog/quorlog/compat/differential"
)

func differentialChecks(ctx context.Context, p *programs, client string) ([]check, error) {
	if *brokerName != "quorlog" {
		return nil, nil // It runs both.
	}
	binary, err := p.workspace.BuildQuorlog(ctx)
	return []check{{name: client, alone: func(ctx context.Context) (string, error) {
		return differential.Run(ctx, p.workspace, binary, filepath.Join("..", "docs", "kafka.md"))
	}}}, err
}

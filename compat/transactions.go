package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	transactionTimeout = 2 * time.Minute
	copiedRecords      = 10_000

	// uptime is the time between one node's return and the next one's death. A classic group's rebalance needs its
	// coordinator for longer than a heartbeat, 3 s, and a client's pause, up to 5 s. Or else franz-go gives up on the join.
	uptime, rebalanceUptime = time.Second, 8 * time.Second
)

func transactionChecks(ctx context.Context, p *programs, client string) ([]check, error) {
	switch client {
	case "franz-go":
		return etlChecks(ctx, p)
	case "streams":
		command, err := p.java(ctx, "Counts", briefJVM...)
		return []check{{name: client, run: func(ctx context.Context, brokers *cluster.Cluster) (string, error) {
			return checkCounts(ctx, brokers, append(command, strings.Join(brokers.Brokers, ","), filepath.Join(p.sourceDir, "state")))
		}}}, err
	case "librdkafka":
		command, err := p.python(ctx, "librdkafka_copier.py")
		return []check{copyCheck(client, append(command, "input", "output", strconv.Itoa(copiedRecords), "50"))}, err
	default:
		command, err := p.java(ctx, "org.apache.kafka.tools.TransactionalMessageCopier", briefJVM...)
		return []check{copyCheck(client, append(command,
			"--input-topic", "input", "--input-partition", "0", "--output-topic", "output", "--consumer-group", "copiers", "--transactional-id", "copier",
			"--transaction-size", "20", "--enable-random-aborts", "--group-mode", "--use-group-metadata", "--broker-list"))}, err
	}
}

// whileKilling kills one node after another as kill -9 does, and starts each again, for as long as work runs.
func whileKilling(ctx context.Context, brokers *cluster.Cluster, uptime time.Duration, work func(context.Context) error) (kills int, err error) {
	const down = 500 * time.Millisecond
	working, stop := context.WithTimeout(ctx, transactionTimeout)
	defer stop()
	result := make(chan error, 1)
	go func() {
		result <- work(working)
		stop()
	}()
	for up := time.Second; err == nil && cluster.Sleep(working, up) == nil; up, kills = uptime, kills+1 {
		brokers.Kill(kills % cluster.Size)
		err = errors.Join(cluster.Sleep(ctx, down), brokers.Revive(ctx))
	}
	stop()
	if err = errors.Join(err, <-result); err == nil && kills == 0 {
		err = errors.New("the work was over before any node was killed")
	}
	return kills, err
}

// etlChecks runs the two of franz-go's own tests that chain groups and transactions.
func etlChecks(ctx context.Context, p *programs) (checks []check, _ error) {
	suite, err := p.kgoSuite(ctx)
	for _, test := range []string{"TestGroupETL", "TestTxnEtl"} {
		checks = append(checks, check{name: test, run: func(ctx context.Context, brokers *cluster.Cluster) (seen string, _ error) {
			kills, err := whileKilling(ctx, brokers, rebalanceUptime, func(ctx context.Context) (err error) {
				seen, err = suite.run(ctx, brokers, nil, "-test.run=^"+test+"$")
				return err
			})
			return fmt.Sprintf("%s, through %d kills", seen, kills), err
		}})
	}
	return checks, err
}

// copyCheck runs a program that copies the topic input to output in transactions, of which it aborts some.
// Its last argument is the brokers.
func copyCheck(name string, command []string) check {
	return check{name: name, run: func(ctx context.Context, brokers *cluster.Cluster) (string, error) {
		var lines strings.Builder
		for i := range copiedRecords {
			fmt.Fprintln(&lines, i)
		}
		err := errors.Join(brokers.CreateTopic(ctx, "input", 1, nil), brokers.CreateTopic(ctx, "output", 3, nil))
		if err = errors.Join(err, franz{}.write(ctx, brokers.Brokers, "input", "", strings.NewReader(lines.String()))); err != nil {
			return "", err
		}
		kills, err := whileKilling(ctx, brokers, uptime, func(ctx context.Context) error {
			return pipe(ctx, nil, nil, slices.Concat(command, []string{strings.Join(brokers.Brokers, ",")})...)
		})
		if err != nil {
			return "", err
		}
		copied := map[string]bool{}
		err = cluster.ReadCommitted(ctx, brokers.Brokers, "output", func(r *kgo.Record) error {
			if n, err := strconv.Atoi(string(r.Value)); err != nil || n >= copiedRecords || copied[string(r.Value)] {
				return fmt.Errorf("%q is there twice, or was never written", r.Value)
			}
			copied[string(r.Value)] = true
			return nil
		})
		if err == nil && len(copied) != copiedRecords {
			err = fmt.Errorf("%d of %d records were copied", len(copied), copiedRecords)
		}
		return fmt.Sprintf("%d records copied once each, through %d kills", copiedRecords, kills), err
	}}
}

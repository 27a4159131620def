package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/quorlog/quorlog/bench/cluster"
)

var (
	filePath    = flag.String("file", "", "write the text file at `PATH`, less its empty lines (default Go's own source tree)")
	clientNames = flag.String("clients", "kcat,franz-go,java", "the clients to check")
	brokerName  = flag.String("broker", "quorlog", "the broker to run: quorlog or kafka")
)

func main() {
	flag.Parse()
	cluster.Main("compat", run)
}

func run(ctx context.Context) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: name a file with -file", flag.Arg(0))
	}
	workspace, err := cluster.NewWorkspace(ctx, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, workspace.Close()) }()

	large, small := filepath.Join(workspace.Dir, "large.txt"), filepath.Join(workspace.Dir, "small.txt")
	if err := writeInputs(ctx, *filePath, large, small); err != nil {
		return err
	}
	var trips []roundTrip
	for name := range strings.SplitSeq(*clientNames, ",") {
		c, codecs, err := newClient(ctx, name, workspace)
		if err != nil {
			return err
		}
		trips = append(trips, roundTrip{name: name, client: c, path: large})
		for _, codec := range codecs {
			trips = append(trips, roundTrip{name: name + "-" + codec, client: c, path: small, codec: codec})
		}
	}

	brokers, err := startBrokers(ctx, workspace)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, brokers.Close()) }()

	failed := 0
	for _, trip := range trips {
		seen, err := trip.run(ctx, brokers)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			failed++
			fmt.Printf("FAIL %-12s %v\n", trip.name, err)
		default:
			fmt.Printf("ok   %-12s %s\n", trip.name, seen)
		}
	}
	fmt.Printf("%d passed, %d failed\n", len(trips)-failed, failed)
	if failed > 0 {
		return brokers.Explain(errors.New("not every round trip passed"))
	}
	return brokers.Explain(brokers.Alive())
}

func startBrokers(ctx context.Context, workspace *cluster.Workspace) (*cluster.Cluster, error) {
	switch *brokerName {
	case "kafka":
		return workspace.StartKafka(ctx, cluster.KafkaOptions{})
	case "quorlog":
		binary, err := workspace.BuildQuorlog(ctx)
		if err != nil {
			return nil, err
		}
		return workspace.StartQuorlog(ctx, cluster.QuorlogOptions{Binary: binary})
	}
	return nil, fmt.Errorf("no broker is called %q: choose quorlog or kafka", *brokerName)
}

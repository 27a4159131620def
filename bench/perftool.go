package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/connect"
	"github.com/quorlog/quorlog/bench/load"
)

// kafkaTool confirms the produce rows with a client that we did not write: Kafka's own ProducerPerformance.
var kafkaTool = row{
	name: "kafka-tool", sharesClusters: true, onRequest: true,
	cells:   []cell{{name: "100B/16p/1c", unit: "records/s"}, {name: "1KiB/1p/1c", unit: "records/s"}, {name: "1KiB/16p/1c", unit: "records/s"}},
	systems: append(sharedSystems((*brokers).runTool), sharedSystem(kafkaShipped, (*environment).sharedKafka, nil, (*brokers).runTool)),
}

// The tool counts records, not time. For each second of -turn it measures toolBytes, after as many again to warm its own JVM.
const toolBytes = 50e6

var toolSummary = regexp.MustCompile(`steady state records sent, ([\d.]+) records/sec .* (\d+) ms 50th, \d+ ms 95th, (\d+) ms 99th`)

func (b *brokers) runTool(ctx context.Context, cell string) (s sample, err error) {
	spec := b.env.produceSpec(cell)
	classpath, err := b.env.workspace.KafkaClasspath(ctx)
	if err != nil {
		return sample{}, err
	}
	// Left to itself the tool draws every byte at random, which would take more CPU than the brokers do.
	values := map[string]bool{}
	for range 1000 {
		var value string
		for len(value) < spec.RecordBytes {
			value += rand.Text()
		}
		values[value[:spec.RecordBytes]] = true
	}
	valuesPath := filepath.Join(b.env.workspace.Dir, "values.txt")
	if err := os.WriteFile(valuesPath, []byte(strings.Join(slices.Collect(maps.Keys(values)), "\n")), 0o644); err != nil {
		return sample{}, err
	}

	measured := int64(toolBytes*spec.Duration.Seconds()) / int64(spec.RecordBytes)
	err = b.withTopic(ctx, spec.Partitions, func(topic string) error {
		output, err := cluster.Output(exec.CommandContext(ctx, "java", append([]string{"-Xmx512m", "-Duser.language=en", "-Dlog4j2.level=ERROR", "-cp", classpath,
			"org.apache.kafka.tools.ProducerPerformance", "--bootstrap-server", strings.Join(b.Brokers, ","), "--topic", topic,
			"--num-records", fmt.Sprint(2 * measured), "--warmup-records", fmt.Sprint(measured), "--throughput", "-1", "--payload-file", valuesPath,
			"--command-property", "acks=all", "enable.idempotence=true", fmt.Sprint("batch.size=", spec.BatchBytes),
			fmt.Sprint("buffer.memory=", spec.WindowBytes), fmt.Sprint("linger.ms=", spec.Linger.Milliseconds())}, connect.JavaClient()...)...))
		if err != nil {
			return err
		}
		if s, err = parseToolOutput(output); err != nil {
			return err
		}
		return load.VerifyCount(ctx, b.Brokers, topic, spec.Partitions, 2*measured, func(value []byte) bool { return values[string(value)] })
	})
	return s, err
}

func parseToolOutput(output string) (s sample, err error) {
	found := toolSummary.FindStringSubmatch(output)
	if found == nil {
		return sample{}, fmt.Errorf("ProducerPerformance printed no summary:\n%s", output)
	}
	var numbers [3]float64
	for i, text := range found[1:] {
		if numbers[i], err = strconv.ParseFloat(text, 64); err != nil {
			return sample{}, err
		}
	}
	return sample{score: numbers[0], figures: []figure{{"p50_ms", numbers[1]}, {"p99_ms", numbers[2]}}}, nil
}

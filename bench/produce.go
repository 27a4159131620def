package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/quorlog/quorlog/bench/load"
	"github.com/quorlog/quorlog/bench/writers"
)

// shape is the work of a cell that produces.
type shape struct{ recordBytes, partitions, connections int }

func (s shape) String() string {
	size := fmt.Sprintf("%dB", s.recordBytes)
	if s.recordBytes%(1<<10) == 0 {
		size = fmt.Sprintf("%dKiB", s.recordBytes>>10)
	}
	return fmt.Sprintf("%s/%dp/%dc", size, s.partitions, s.connections)
}

func produceShapes() (shapes []shape) {
	for _, recordBytes := range []int{100, 1 << 10} {
		for _, partitions := range []int{1, 16, 256} {
			for _, connections := range []int{1, 32} {
				shapes = append(shapes, shape{recordBytes, partitions, connections})
			}
		}
	}
	return shapes
}

// produceSpec returns the load of the cell that is named after one of produceShapes.
func (env *environment) produceSpec(cell string) load.Spec {
	shapes := produceShapes()
	s := shapes[slices.IndexFunc(shapes, func(s shape) bool { return s.String() == cell })]
	return env.spec(s.recordBytes, s.partitions, s.connections)
}

// diskBound holds where the disk is the limit, and not Quorlog.
var diskBound = goal{against: barePipeline, times: 0.85}

var (
	kafkaSynced  = produceRow("kafka-synced", kafka, syncedTopics, target{{{times: 2}}, {diskBound, {figure: "cpu_us_per_record", less: true, times: 2}}})
	kafkaDefault = produceRow("kafka-default", kafkaShipped, nil, target{{{times: 1}}, {diskBound}})
)

// produceRow compares how fast Quorlog and Apache Kafka take records.
func produceRow(name, peer string, peerTopicConfigs map[string]string, t target) row {
	r := row{name: name, work: "produce", sharesClusters: true, systems: []system{
		sharedSystem(ours, (*environment).sharedQuorlog, nil, (*brokers).produce),
		sharedSystem(peer, (*environment).sharedKafka, peerTopicConfigs, (*brokers).produce),
		programSystem(barePipeline, (*environment).pipelineLoad),
	}}
	for _, s := range produceShapes() {
		r.cells = append(r.cells, cell{s.String(), "records/s", t})
	}
	return r
}

// pipelineLoad has the bare pipeline keep the same window of batches in flight as a cell's clients. It scores in records.
func (env *environment) pipelineLoad(cell string) (writers.Spec, int) {
	recordBytes := env.produceSpec(cell).RecordBytes
	records := max(1, env.batchBytes/recordBytes)
	return writers.Spec{Groups: 1, Writers: max(1, env.windowBytes/env.batchBytes), CommandBytes: records * recordBytes}, records
}

// growthRow shows how much of the pipeline's lead comes from keeping nothing.
func growthRow() row {
	growing := programSystem(barePipeline, func(env *environment, cell string) (writers.Spec, int) {
		spec, records := env.pipelineLoad(cell)
		spec.Growing = true
		return spec, records
	})
	growing.name += "-growing"
	return row{name: "growth", sharesClusters: true, cells: []cell{{name: "1KiB/16p/32c", unit: "records/s"}}, systems: []system{
		sharedSystem(ours, (*environment).sharedQuorlog, nil, (*brokers).produce),
		programSystem(barePipeline, (*environment).pipelineLoad),
		growing,
	}}
}

func (b *brokers) produce(ctx context.Context, cell string) (sample, error) {
	l, err := b.load(ctx, cell, b.env.produceSpec(cell), nil)
	if err != nil {
		return sample{}, err
	}
	return l.sample(), nil
}

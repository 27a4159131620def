package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/writers"
)

// barePipeline is the name of the ceiling as a system.
const barePipeline = "pipeline"

var everyRaft = []string{"hashicorp", "etcd", "dragonboat"}

var (
	libSmall = libraryRow("lib-small", "128B/1024w", writers.Spec{Groups: 1, Writers: 1024, CommandBytes: 128}, everyRaft,
		target{{{times: 2.5}}})
	libMedium = libraryRow("lib-medium", "128B/64w", writers.Spec{Groups: 1, Writers: 64, CommandBytes: 128}, everyRaft,
		target{
			{{times: 2}, {figure: "p99_ms", less: true, times: 4}},
			{{against: barePipeline, times: 0.8}, {figure: "p99_ms", less: true, times: 4}},
		})
	libSingle = libraryRow("lib-single", "128B/1w", writers.Spec{Groups: 1, Writers: 1, CommandBytes: 128}, everyRaft,
		target{{{figure: "p50_ms", less: true, times: 1 / 0.8}}})
	libGroups = libraryRow("lib-groups", "128B/1024w/256g", writers.Spec{Groups: 256, Writers: 1024, CommandBytes: 128}, []string{"dragonboat"},
		target{{{times: 10}}})
	libBulk = libraryRow("lib-bulk", "16KiB/64w", writers.Spec{Groups: 1, Writers: 64, CommandBytes: 16 << 10}, everyRaft,
		target{{{against: barePipeline, times: 0.85}, {figure: "cpu_us_per_record", less: true, times: 3}}})
)

// libraryRow compares Quorlog's library with some peers and, if there is one group, with the bare pipeline.
func libraryRow(name, shape string, spec writers.Spec, peers []string, t target) row {
	r := row{name: name, cells: []cell{{shape, "writes/s", t}}}
	load := func(*environment, string) (writers.Spec, int) { return spec, 1 }
	for _, program := range append([]string{ours}, peers...) {
		r.systems = append(r.systems, programSystem(program, load))
	}
	if spec.Groups == 1 {
		r.systems = append(r.systems, programSystem(barePipeline, load))
	}
	return r
}

// A writerLoad gives a cell's load, and how many records each of its commands stands for.
type writerLoad func(env *environment, cell string) (spec writers.Spec, records int)

// programSystem is one of the programs in rafts/.
func programSystem(name string, load writerLoad) system {
	return system{name: name, reference: name == barePipeline, start: func(ctx context.Context, env *environment, _ []string) (contender, error) {
		binary, err := env.workspace.BuildRaft(ctx, name)
		return &program{env: env, name: name, binary: binary, load: load}, err
	}}
}

// A program runs afresh for each turn, so it uses nothing in between.
type program struct {
	env          *environment
	name, binary string
	load         writerLoad
}

func (p *program) turn(ctx context.Context, cell string) (sample, error) {
	spec, recordsPerWrite := p.load(p.env, cell)
	// A new process has yet to grow its heap and its files, so its lead-in is also its warm-up.
	spec.LeadIn, spec.Duration = p.env.leadIn+min(p.env.warmUp, p.env.turn), p.env.turn
	if p.env.profileDir != "" {
		if err := os.MkdirAll(p.env.profileDir, 0o755); err != nil {
			return sample{}, err
		}
		spec.Profile = filepath.Join(p.env.profileDir, p.name+"-"+strings.ReplaceAll(cell, "/", "-"))
	}
	result, err := p.run(ctx, spec)
	if err != nil {
		return sample{}, err
	}
	records, payload := float64(result.Writes)*float64(recordsPerWrite), float64(result.Writes)*float64(spec.CommandBytes)
	return sample{
		score:     result.PerSecond * float64(recordsPerWrite),
		latencies: result.Latencies,
		figures: []figure{
			{"mb_per_s", result.PerSecond * float64(spec.CommandBytes) / 1e6},
			{"cpu_us_per_record", float64(result.CPU.Microseconds()) / records},
			{"heap_per_record", float64(result.AllocatedBytes) / records},
			{"resident_mib", float64(result.ResidentBytes) / mebibyte},
			{"disk_per_payload", float64(result.WrittenBytes) / payload},
			{"snapshots", float64(result.Snapshots)},
		},
	}, nil
}

// run leaves no files, and no dirty pages, for the next turn.
func (p *program) run(ctx context.Context, spec writers.Spec) (result writers.Result, err error) {
	if spec.Dir, err = os.MkdirTemp(p.env.workspace.Dir, p.name+"-"); err != nil {
		return result, err
	}
	input, err := json.Marshal(spec)
	if err != nil {
		return result, err
	}
	cmd := exec.CommandContext(ctx, p.binary)
	cmd.Stdin, cmd.Env = bytes.NewReader(input), append(p.runtimeSettings(spec), os.Environ()...)
	output, err := cluster.Output(cmd)
	if err = errors.Join(err, os.RemoveAll(spec.Dir), cluster.Sync(ctx)); err != nil {
		return result, err
	}
	if err := json.Unmarshal([]byte(output), &result); err != nil {
		return result, fmt.Errorf("read the result: %w", err)
	}
	return result, nil
}

// runtimeSettings are those with which each system did best. A sync holds one of Go's processors, and three nodes
// share them here, so most do better with more than there are cores. The environment overrides them for all.
func (p *program) runtimeSettings(spec writers.Spec) []string {
	switch {
	case p.name == ours && spec.Writers >= 1024:
		return []string{"GOMAXPROCS=8"}
	case p.name == ours || p.name == barePipeline:
		return nil
	case spec.Writers == 1:
		return []string{"GOGC=400"}
	case spec.CommandBytes > 1<<10:
		return []string{"GOMAXPROCS=8"}
	default:
		return []string{"GOMAXPROCS=8", "GOGC=400"}
	}
}

func (*program) cpu() (time.Duration, error) { return 0, nil }

func (*program) close() error { return nil }

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/features"
)

// libraryStories are told by the program in rafts/features.
var libraryStories = []features.Story{
	{Name: "groups", Larger: []int{1, 2000}},
	{Name: "commands", Larger: []int{100, 1_000_000}},
	{Name: "state-bytes", Larger: []int{100, 256 << 20}},
	{Name: "broker-partitions", Larger: []int{1, 5000}},
}

var (
	featuresBroker = storyRow("features-broker", slices.Concat(features.Protocol, features.Commands), features.Protocol, false)
	featuresAccess = storyRow("features-access", slices.Concat(features.Access, features.AccessCommands), features.Access, true)
	featuresHTTP   = storyRow("features-http", features.HTTP, nil, false)
	featuresLib    = row{name: "features-lib", onRequest: true, cells: storyCells(libraryStories), systems: []system{{name: ours, start: startLibraryTeller}}}
)

// storyKafka is what Kafka would otherwise spend the stories waiting for.
var storyKafka = []string{"log.cleaner.backoff.ms=50", "add.partitions.to.txn.retry.backoff.ms=5", "add.partitions.to.txn.retry.backoff.max.ms=5000"}

func storyCell(story features.Story, size int) string { return fmt.Sprint(story.Name, "/", size) }

func storyCells(stories []features.Story) (cells []cell) {
	for _, story := range stories {
		for _, size := range slices.Concat(story.Sizes, story.Larger) {
			cells = append(cells, cell{storyCell(story, size), "ms", target{{{less: true, times: 2}}}})
		}
	}
	return cells
}

// storyRow has Kafka too if there are stories to warm it up with.
func storyRow(name string, stories, warmUp []features.Story, logins bool) row {
	r := row{name: name, onRequest: true, cells: storyCells(stories)}
	systems := []string{ours}
	if len(warmUp) > 0 {
		systems = append(systems, kafkaShipped)
	}
	for _, name := range systems {
		r.systems = append(r.systems, system{name: name, start: func(ctx context.Context, env *environment, _ []string) (contender, error) {
			t := &teller{env: env, stories: stories}
			if err := t.launch(ctx, name, logins); err != nil {
				return nil, err
			}
			if err := t.warm(ctx, warmUp); err != nil {
				return nil, errors.Join(t.Explain(fmt.Errorf("warm up: %w", err)), t.Close())
			}
			return t, nil
		}})
	}
	return r
}

// A teller is a cluster as a contender in a row of stories.
type teller struct {
	features.Venue
	env     *environment
	stories []features.Story
}

func (t *teller) launch(ctx context.Context, system string, logins bool) (err error) {
	env := t.env
	if system != ours {
		t.Cluster, err = env.workspace.StartKafka(ctx, cluster.KafkaOptions{Settings: slices.Concat(storyKafka, env.kafkaSettings), Logins: logins})
	} else if err = env.buildQuorlog(ctx); err == nil {
		t.Cluster, err = env.workspace.StartQuorlog(ctx, cluster.QuorlogOptions{Binary: env.quorlogBinary, Flags: env.quorlogFlags, HTTP: true, Logins: logins})
	}
	t.Workspace, t.Binary = env.workspace, env.quorlogBinary
	return err
}

// warm tells each story at its least size, once at least.
func (t *teller) warm(ctx context.Context, stories []features.Story) error {
	total := t.env.warmUp
	if t.Name == ours {
		total = 0
	}
	log.Printf("%s is up, and warms up for %v", t.Name, total)
	err := createCoordinators(ctx, t.Brokers)
	for i, end := 0, time.Now().Add(total); err == nil && (i < len(stories) || time.Now().Before(end)); i++ {
		story := stories[i%len(stories)]
		err = t.Tell(ctx, &features.Watch{}, story, story.Sizes[0])
	}
	return err
}

func (t *teller) turn(ctx context.Context, cell string) (sample, error) {
	var watch features.Watch
	for _, story := range t.stories {
		for _, size := range slices.Concat(story.Sizes, story.Larger) {
			if storyCell(story, size) != cell || t.Name != ours && slices.Contains(story.Larger, size) {
				continue
			}
			var beside errgroup.Group
			beside.Go(func() error { return (&brokers{Cluster: t.Cluster, env: t.env}).profileFor(ctx, cell, t.env.turn) })
			err := errors.Join(forATurn(t.env, func() error { return t.Tell(ctx, &watch, story, size) }), beside.Wait())
			if err == nil {
				err = rest(ctx, t.Cluster, idleCoresWithTopic)
			}
			if err != nil {
				return sample{}, t.Explain(err)
			}
		}
	}
	return stepsSample(watch.Steps), nil
}

func (t *teller) cpu() (time.Duration, error) { return cpuOf(t.Cluster) }

func (t *teller) close() error { return t.Close() }

// forATurn tells a story again until the turn is over.
func forATurn(env *environment, tell func() error) error {
	for end := time.Now().Add(env.turn); ; {
		if err := tell(); err != nil || time.Now().After(end) {
			return err
		}
	}
}

// startLibraryTeller runs a new process for each turn, which tells its story once.
func startLibraryTeller(ctx context.Context, env *environment, _ []string) (contender, error) {
	binary, err := env.workspace.BuildRaft(ctx, "features")
	return transient(func(ctx context.Context, cell string) (sample, error) {
		dir, err := os.MkdirTemp(env.workspace.Dir, "features-")
		if err != nil {
			return sample{}, err
		}
		story, size, _ := strings.Cut(cell, "/")
		output, err := cluster.Output(exec.CommandContext(ctx, binary, dir, story, size))
		if err := errors.Join(err, os.RemoveAll(dir), cluster.Sync(ctx)); err != nil {
			return sample{}, err
		}
		var steps []features.Step
		err = json.Unmarshal([]byte(output), &steps)
		return stepsSample(steps), err
	}), err
}

// stepsSample scores each step by its median time, and the whole by their sum.
func stepsSample(steps []features.Step) sample {
	whole := sample{absent: len(steps) == 0}
	for _, s := range steps {
		var millis []float64
		for _, took := range s.Times {
			millis = append(millis, took.Seconds()*1000)
		}
		times := float64(len(millis))
		whole.score += median(millis)
		whole.steps = append(whole.steps, step{s.Name, sample{score: median(millis), figures: []figure{
			{"cpu_ms", s.NodesCPU.Seconds() * 1000 / times}, {"client_cpu_ms", s.ClientCPU.Seconds() * 1000 / times}, {"times", times},
		}}})
	}
	return whole
}

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// client carries lines to and from partition 0 of a topic, with default settings.
type client interface {
	// write sends each line as a record. An empty codec leaves compression at the client's default.
	write(ctx context.Context, brokers []string, topic, codec string, lines io.Reader) error
	// read copies each record, from the first to the present end, as a line.
	read(ctx context.Context, brokers []string, topic string, lines io.Writer) error
}

// codecs is indexed by the number that a batch's attributes hold.
var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// newClient returns a client, and the codecs to check it with.
func newClient(ctx context.Context, name string, p *programs) (client, []string, error) {
	switch name {
	case "franz-go":
		return franz{}, nil, nil
	case "kcat":
		if _, err := exec.LookPath("kcat"); err != nil {
			return nil, nil, fmt.Errorf("%w: install it, or leave it out with -clients", err)
		}
		return kcat{}, codecs[1:], nil
	case "java":
		command, err := p.java(ctx, "Lines")
		return java{command: command}, codecs[1:], err
	}
	return nil, nil, fmt.Errorf("no client is called %q: choose from kcat, franz-go, java", name)
}

// kcat and java take settings of the form KEY=VALUE.
type kcat struct{ settings []string }

func (k kcat) command(brokers []string, topic string, more ...string) []string {
	args := append([]string{"kcat", "-b", strings.Join(brokers, ","), "-t", topic}, more...)
	for _, setting := range k.settings {
		args = append(args, "-X", setting)
	}
	return args
}

func (k kcat) write(ctx context.Context, brokers []string, topic, codec string, lines io.Reader) error {
	args := k.command(brokers, topic, "-P")
	if codec != "" {
		args = append(args, "-X", "compression.codec="+codec)
	}
	return pipe(ctx, lines, nil, args...)
}

func (k kcat) read(ctx context.Context, brokers []string, topic string, lines io.Writer) error {
	return pipe(ctx, nil, lines, k.command(brokers, topic, "-C", "-p", "0", "-o", "beginning", "-e")...)
}

type java struct{ command, settings []string }

func (j java) write(ctx context.Context, brokers []string, topic, codec string, lines io.Reader) error {
	return pipe(ctx, lines, nil, slices.Concat(j.command, []string{"write", strings.Join(brokers, ","), topic, codec}, j.settings)...)
}

func (j java) read(ctx context.Context, brokers []string, topic string, lines io.Writer) error {
	return pipe(ctx, nil, lines, slices.Concat(j.command, []string{"read", strings.Join(brokers, ","), topic}, j.settings)...)
}

type franz struct{ options []kgo.Opt }

func (f franz) write(ctx context.Context, brokers []string, topic, codec string, lines io.Reader) error {
	if codec != "" {
		return fmt.Errorf("franz-go is checked with its default codec only, not %s", codec)
	}
	text, err := io.ReadAll(lines)
	if err != nil {
		return err
	}
	producer, err := kgo.NewClient(slices.Concat(f.options, []kgo.Opt{kgo.SeedBrokers(brokers...)})...)
	if err != nil {
		return err
	}
	defer producer.Close()
	// An idempotent client gives up a record that it has sent only when it is closed.
	defer context.AfterFunc(ctx, producer.Close)()

	outcome := kgo.AbortingFirstErrPromise(producer)
	for line := range bytes.Lines(text) {
		producer.Produce(ctx, &kgo.Record{Topic: topic, Value: line[:len(line)-1]}, outcome.Promise())
	}
	return outcome.Err()
}

func (f franz) read(ctx context.Context, brokers []string, topic string, lines io.Writer) error {
	return consume(ctx, brokers, topic, lines, f.options...)
}

func consume(ctx context.Context, brokers []string, topic string, lines io.Writer, options ...kgo.Opt) error {
	consumer, err := kgo.NewClient(slices.Concat(options, []kgo.Opt{kgo.SeedBrokers(brokers...),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}})})...)
	if err != nil {
		return err
	}
	defer consumer.Close()
	ends, err := kadm.NewClient(consumer).ListEndOffsets(ctx, topic)
	if err == nil {
		err = ends.Error()
	}
	if err != nil {
		return err
	}
	for next := int64(0); next < ends[topic][0].Offset; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("at offset %d: %w", next, err)
		}
		for record := range fetches.RecordsAll() {
			if _, err := fmt.Fprintf(lines, "%s\n", record.Value); err != nil {
				return err
			}
			next = record.Offset + 1
		}
	}
	return nil
}

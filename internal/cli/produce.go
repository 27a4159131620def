package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

type produceOptions struct {
	clientOptions
	separator   string
	partition   int32
	compression string
	decode      bool
}

func newProduce() *cobra.Command {
	var o produceOptions
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE...]",
		Short: "Write each line of files or standard input as a record",
		Long: `Write each line as a record, in order, and succeed only if all are acknowledged.
With no FILE, or for -, read standard input. The topic is created if need be.

Lines go to partition 0, so that they are read back in the same order. With
--key-separator, the key chooses the partition.`,
		Example: `  echo hello | quorlog produce greetings
  quorlog produce orders --key-separator '\t' --compression zstd orders.tsv`,
		Args: expect(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0], args[1:]) },
	}
	o.register(cmd)
	f := cmd.Flags()
	f.StringVarP(&o.separator, "key-separator", "k", "", "take what comes before the first `TEXT` in a line as its key")
	f.Int32VarP(&o.partition, "partition", "p", 0, "write every line to partition `N`")
	f.StringVar(&o.compression, "compression", "none", "compress with `CODEC`: none, gzip, snappy, lz4 or zstd")
	f.BoolVar(&o.decode, "text", false, "drop a byte-order mark and the CR of CR LF, and turn UTF-16 into UTF-8")
	return cmd
}

func (o *produceOptions) run(cmd *cobra.Command, topic string, files []string) error {
	codec, ok := codecs[o.compression]
	if !ok {
		return fmt.Errorf("--compression: %q is not none, gzip, snappy, lz4 or zstd", o.compression)
	}
	separator, err := parseSeparator(o.separator)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		files = []string{"-"}
	}
	if err := checkFiles(files); err != nil {
		return err
	}
	if err := o.ensureTopic(cmd, topic); err != nil {
		return err
	}

	partitioner := kgo.ManualPartitioner()
	if separator != nil && !cmd.Flags().Changed("partition") {
		partitioner = kgo.StickyKeyPartitioner(nil) // hashes as the Java client does
	}
	client, err := o.newClient(
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(partitioner),
		kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(1<<20),
		kgo.MaxBufferedBytes(16<<20),
		kgo.StopProducerOnDataLossDetected(),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	var told sync.Once
	reader := lineReader{stdin: cmd.InOrStdin(), separator: separator, decode: o.decode, kept: func(at place, what string) {
		told.Do(func() { note(cmd, "%v %s, which stays in its record; --text would drop it", at, what) })
	}}
	d := newDelivery(client, o.partition)
	acknowledged, err := d.run(cmd.Context(), &o.clientOptions, func() error {
		for _, name := range files {
			if err := reader.read(name, d.send); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return o.print(cmd, map[string]any{"topic": topic, "records": acknowledged}, "wrote %s to %s", counted(acknowledged, "record"), topic)
}

func (o *produceOptions) ensureTopic(cmd *cobra.Command, topic string) error {
	return o.withAdmin(cmd.Context(), func(ctx context.Context, admin *kadm.Client) error {
		detail, err := lookUpTopic(ctx, admin, topic)
		summary := summarize(detail)
		if errors.Is(err, missingTopicError(topic)) && o.partition == 0 {
			var created bool
			if summary, created, err = createTopic(ctx, admin, topic, brokerDefault, brokerDefault, true); created {
				note(cmd, "created %v", summary)
			}
		}
		if err != nil {
			return err
		}
		return checkPartition(topic, o.partition, summary.Partitions)
	})
}

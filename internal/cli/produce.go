package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// anyPartition leaves a record's partition to its key.
	anyPartition = -1
	// defaultBatchBytes is Kafka's max.message.bytes, assumed for a user who may not see the topic's.
	defaultBatchBytes = 1_048_588
	// leastBatchBytes is the lowest limit that franz-go takes.
	leastBatchBytes = 512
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
	format, separator, key, compression string
	headers                             []string
	partition                           int32
	byKey, exact                        bool
}

func newProduce() *cobra.Command {
	var o produceOptions
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE...]",
		Short: "Write each line of files or standard input as a record",
		Long: `Write each line as a record, in order, and succeed only if all are acknowledged.
With no FILE, or for -, read standard input. The topic is created if need be.

A record's key chooses its partition. Those with no key go to partition 0, so
that they are read back in the same order.

With --format json, each line is a record as 'quorlog consume --json' prints it.
With --format raw, each whole file is one record, whatever its bytes.`,
		Example: `  echo hello | quorlog produce greetings
  quorlog produce orders --key-separator '\t' --compression zstd orders.tsv
  quorlog produce logos --format raw --key home --header type=image/png logo.png
  quorlog consume orders --json | quorlog produce copy --format json`,
		Args: expect(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0], args[1:]) },
	}
	o.register(cmd)
	f := cmd.Flags()
	f.StringVar(&o.format, "format", formatLines, "the input's `FORMAT`: lines, json or raw")
	f.StringVarP(&o.separator, "key-separator", "k", "", "take what comes before the first `TEXT` in a line as its key")
	f.StringVar(&o.key, "key", "", "give each record that has no key this `KEY`")
	f.StringArrayVarP(&o.headers, "header", "H", nil, "add a header to each record, as `NAME=VALUE` (may be repeated)")
	f.Int32VarP(&o.partition, "partition", "p", 0, "write every record to partition `N`")
	f.BoolVar(&o.byKey, "by-key", false, "let the key choose the partition, even where the JSON names one")
	f.StringVar(&o.compression, "compression", "none", "compress with `CODEC`: none, gzip, snappy, lz4 or zstd")
	f.BoolVar(&o.exact, "exact", false, "keep every byte of a line but its line feed: a carriage return and a byte-order mark too")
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
	a, err := o.newAddresser(cmd, topic)
	if err = cmp.Or(err, checkFormat(o.format, separator), checkFiles(files)); err != nil {
		return err
	}
	if err := o.withAdmin(cmd.Context(), a.ensureTopic); err != nil {
		return err
	}
	client, err := o.newClient(
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(int32(max(a.maxBatchBytes, leastBatchBytes))),
		kgo.MaxBufferedBytes(max(16<<20, a.maxBatchBytes)),
		kgo.StopProducerOnDataLossDetected(),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	paceCollector(streamGarbageBytes)

	reader := recordReader{
		stdin: cmd.InOrStdin(), format: o.format, separator: separator, exact: o.exact, maxBatchBytes: a.maxBatchBytes, remark: a.remark,
	}
	d := newDelivery(client)
	send := func(at place, r *kgo.Record) error {
		if err := a.address(at, r); err != nil {
			return err
		}
		return d.send(at, r)
	}
	acknowledged, err := d.run(cmd.Context(), &o.clientOptions, func() error {
		for _, name := range files {
			if err := reader.read(name, send); err != nil {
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

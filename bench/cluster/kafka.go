package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/connect"
)

// kafkaClusterID may be fixed, since no two clusters share a port or a directory.
const kafkaClusterID = "cXVvcmxvZy1iZW5jaG1hcg"

// kafkaJVM is what Kafka's start script sets, but for the heap.
var kafkaJVM = []string{
	"-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true", "-Dlog4j2.level=WARN",
}

var kafkaSettings = []string{
	"process.roles=broker,controller",
	"controller.listener.names=CONTROLLER",
	"inter.broker.listener.name=BROKER",
	"default.replication.factor=3",
}

var kafkaTuning = []string{
	// A fetcher syncs its partitions one after another, so more of them let syncs overlap.
	"num.replica.fetchers=4",
	// The kernel sizes socket buffers better than Kafka's fixed 64 and 100 KiB.
	"socket.send.buffer.bytes=-1",
	"socket.receive.buffer.bytes=-1",
	"replica.socket.receive.buffer.bytes=-1",

	// By default a deleted topic's files go a minute later, in the middle of someone else's turn.
	"log.segment.delete.delay.ms=100",
	"log.initial.task.delay.ms=100",
}

// kafkaSecurity gives node i, in a run with TLS, what Quorlog has: certificates at both ends, and AES-128,
// which is faster than the AES-256 that Java would choose.
func kafkaSecurity(i int) []string {
	if connect.Certs() == "" {
		return []string{"listener.security.protocol.map=BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT"}
	}
	return append(connect.JavaTLS(connect.Certs(), fmt.Sprintf("node-%d.pem", i+1)),
		"listener.security.protocol.map=BROKER:SSL,CONTROLLER:SSL", "ssl.client.auth=required",
		"ssl.enabled.protocols=TLSv1.3", "ssl.cipher.suites=TLS_AES_128_GCM_SHA256")
}

// kafkaLogins enforces ACLs, and has the listener LOGIN take SCRAM. It overrides kafkaSecurity's list of listeners.
var kafkaLogins = []string{
	"listener.security.protocol.map=BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT,LOGIN:SASL_PLAINTEXT", "sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512",
	"listener.name.login.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
	"listener.name.login.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
	"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
}

// KafkaOptions says how to run Apache Kafka.
type KafkaOptions struct {
	// Settings override the brokers' configuration. Each is a KEY=VALUE.
	Settings []string
	// ShippedHeap gives each broker the 1 GiB of Kafka's start script, and not twice that.
	ShippedHeap bool
	// Brief suits a short run with little data: the JVMs are small and spend less on compiling and collecting, and Kafka is not tuned.
	Brief bool
	// Nodes is Size unless it is set.
	Nodes int
	// Logins is as for Quorlog.
	Logins bool
}

// StartKafka formats and starts an Apache Kafka cluster, and waits until it accepts clients.
func (w *Workspace) StartKafka(ctx context.Context, options KafkaOptions) (*Cluster, error) {
	classpath, err := w.KafkaClasspath(ctx)
	if err != nil {
		return nil, err
	}
	size := cmp.Or(options.Nodes, Size)
	addresses, err := FreeAddresses(3 * size)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: "kafka", Brokers: addresses[:size]}
	controllers := addresses[size : 2*size]
	if options.Logins {
		c.Logins, options.Settings = addresses[2*size:], slices.Concat(kafkaLogins, options.Settings)
	}
	if c.dir, err = os.MkdirTemp(w.Dir, "kafka-"); err != nil {
		return nil, err
	}
	propertiesPath := func(i int) string { return c.DataDir(i) + ".properties" }

	settings := kafkaSettings
	if !options.Brief {
		settings = slices.Concat(settings, kafkaTuning)
	}
	var formatting errgroup.Group
	for i := range size {
		listeners := "BROKER://" + c.Brokers[i]
		if options.Logins {
			listeners += ",LOGIN://" + c.Logins[i]
		}
		properties := slices.Concat(settings, []string{
			fmt.Sprintf("node.id=%d", i+1),
			"log.dirs=" + c.DataDir(i),
			"controller.quorum.voters=" + memberList(controllers, "@"),
			"listeners=" + listeners + ",CONTROLLER://" + controllers[i],
			"advertised.listeners=" + listeners,
		}, kafkaSecurity(i), options.Settings)
		formatting.Go(func() error {
			if err := os.WriteFile(propertiesPath(i), []byte(strings.Join(properties, "\n")), 0o644); err != nil {
				return err
			}
			// Formatting takes seconds, so later clusters copy the first one's.
			formatted := filepath.Join(w.Dir, fmt.Sprintf("formatted-%d", i+1))
			if _, err := os.Stat(formatted); err == nil {
				return os.CopyFS(c.DataDir(i), os.DirFS(formatted))
			}
			if _, err := Output(exec.CommandContext(ctx, "java", "-XX:TieredStopAtLevel=1", "-cp", classpath,
				"kafka.tools.StorageTool", "format", "--cluster-id", kafkaClusterID, "--config", propertiesPath(i))); err != nil {
				return err
			}
			return os.CopyFS(formatted, os.DirFS(c.DataDir(i)))
		})
	}
	if err := formatting.Wait(); err != nil {
		return nil, fmt.Errorf("format Kafka's directories: %w", err)
	}

	heap := "2g"
	if options.ShippedHeap {
		heap = "1g"
	}
	jvm := append([]string{"-Xms" + heap, "-Xmx" + heap}, kafkaJVM...)
	if options.Brief {
		jvm = []string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dlog4j2.level=WARN"}
	}
	command := func(i int) []string {
		return slices.Concat([]string{"java"}, jvm, []string{"-cp", classpath, "kafka.Kafka", propertiesPath(i)})
	}
	ready := func(ctx context.Context) error {
		return c.askEachNode(ctx, "", func(metadata *kmsg.MetadataResponse) error {
			if len(metadata.Brokers) != size {
				return fmt.Errorf("%d of %d brokers are up", len(metadata.Brokers), size)
			}
			return nil
		})
	}
	if err := c.launch(ctx, command, ready); err != nil {
		return nil, err
	}
	return c, nil
}

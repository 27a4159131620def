import java.io.IOException;
import java.io.PrintStream;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A member of a group, which speaks the line protocol of member.go. Its first argument is the group protocol. */
public final class Member implements ConsumerRebalanceListener {
    private final PrintStream events = System.out;
    private final Map<TopicPartition, OffsetAndMetadata> uncommitted = new HashMap<>();
    private final String name;

    private Member(String name) {
        this.name = name;
    }

    public static void main(String[] args) {
        Member member = new Member(args[1]);
        // The logger prints to System.out, which must carry only events.
        System.setOut(System.err);
        Properties settings = new Properties();
        settings.put("group.protocol", args[0]);
        settings.put("client.id", args[1]);
        settings.put("bootstrap.servers", args[2]);
        settings.put("group.id", args[3]);
        settings.put("auto.offset.reset", "earliest");
        settings.put("enable.auto.commit", "false");
        if (args[0].equals("classic")) {
            settings.put("session.timeout.ms", args[5]);
            settings.put("heartbeat.interval.ms", args[6]);
        }
        member.run(settings, args[4]);
    }

    private void run(Properties settings, String topic) {
        Thread staying = new Thread(Member::awaitEndOfInput);
        staying.setDaemon(true);
        staying.start();
        try (KafkaConsumer<String, String> consumer =
                new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic), this);
            while (staying.isAlive()) {
                for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofMillis(200))) {
                    say("record " + record.partition() + " " + record.offset() + " " + record.value());
                    uncommitted.put(
                            new TopicPartition(topic, record.partition()),
                            new OffsetAndMetadata(record.offset() + 1, record.leaderEpoch(), ""));
                }
                commit(consumer);
            }
        }
    }

    private void commit(KafkaConsumer<String, String> consumer) {
        if (uncommitted.isEmpty()) {
            return;
        }
        Map<TopicPartition, OffsetAndMetadata> offsets = Map.copyOf(uncommitted);
        try {
            consumer.commitSync(offsets);
        } catch (CommitFailedException | RebalanceInProgressException refusal) {
            System.err.println("commit: " + refusal);
            return;
        }
        offsets.forEach((partition, next) -> say("committed " + partition.partition() + " " + next.offset()));
        uncommitted.clear();
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        say("assigned" + numbers(partitions));
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        uncommitted.keySet().removeAll(partitions);
        say("revoked" + numbers(partitions));
    }

    private static String numbers(Collection<TopicPartition> partitions) {
        return partitions.stream().map(partition -> " " + partition.partition()).collect(Collectors.joining());
    }

    private void say(String event) {
        events.print(name + " " + event + "\n");
    }

    private static void awaitEndOfInput() {
        try {
            System.in.readAllBytes();
        } catch (IOException failure) {
            failure.printStackTrace();
        }
    }
}

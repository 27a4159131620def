import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Carries lines between the standard streams and a topic: "write BROKERS TOPIC CODEC" or "read BROKERS TOPIC", and
 * then any settings as KEY=VALUE.
 */
public final class Lines {
    public static void main(String[] args) throws Exception {
        // The logger prints to System.out, which must carry only records.
        System.setOut(System.err);
        Properties settings = new Properties();
        settings.put("bootstrap.servers", args[1]);
        for (String arg : args) {
            String[] setting = arg.split("=", 2);
            if (setting.length == 2) {
                settings.put(setting[0], setting[1]);
            }
        }
        if (args[0].equals("read")) {
            read(settings, new TopicPartition(args[2], 0));
            return;
        }
        if (!args[3].isEmpty()) {
            settings.put("compression.type", args[3]);
        }
        write(settings, args[2]);
    }

    private static void write(Properties settings, String topic) throws Exception {
        byte[] text = System.in.readAllBytes();
        AtomicReference<Exception> failure = new AtomicReference<>();
        Callback keepFirstFailure = (metadata, exception) -> failure.compareAndSet(null, exception);
        try (KafkaProducer<byte[], byte[]> producer =
                new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (int start = 0, end = 0; end < text.length && failure.get() == null; end++) {
                if (text[end] == '\n') {
                    producer.send(new ProducerRecord<>(topic, Arrays.copyOfRange(text, start, end)), keepFirstFailure);
                    start = end + 1;
                }
            }
        }
        if (failure.get() != null) {
            throw failure.get();
        }
    }

    private static void read(Properties settings, TopicPartition partition) throws IOException {
        List<TopicPartition> partitions = List.of(partition);
        try (OutputStream lines = new BufferedOutputStream(new FileOutputStream(FileDescriptor.out), 1 << 16);
                KafkaConsumer<byte[], byte[]> consumer =
                        new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            long end = consumer.endOffsets(partitions).get(partition);
            while (consumer.position(partition) < end) {
                for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofSeconds(1))) {
                    lines.write(record.value());
                    lines.write('\n');
                }
            }
        }
    }
}

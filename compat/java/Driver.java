import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ConsumerGroupDescription;
import org.apache.kafka.clients.admin.GroupListing;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Answers the commands of driver.go. */
public final class Driver {
    private static final short REPLICAS = 3;

    private final String brokers;
    private final Admin admin;
    private final KafkaProducer<byte[], byte[]> sender;

    private Driver(String brokers) {
        this.brokers = brokers;
        this.admin = Admin.create(settings());
        this.sender = new KafkaProducer<>(settings(), new ByteArraySerializer(), new ByteArraySerializer());
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        PrintStream answers = System.out;
        // The logger prints to System.out, which must carry only answers.
        System.setOut(System.err);
        Driver driver = new Driver(args[0]);
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String command; (command = commands.readLine()) != null; ) {
            try {
                answers.println("ok " + String.join(" ", driver.obey(command.split(" "))));
            } catch (ExecutionException failure) {
                answers.println("error " + Errors.forException(failure.getCause()).code() + " " + failure.getCause());
            }
        }
    }

    private Properties settings() {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", brokers);
        return settings;
    }

    private Collection<String> obey(String[] words) throws ExecutionException, InterruptedException {
        String name = words.length > 1 ? words[1] : "";
        List<String> names = List.of(name);
        ConfigResource topic = new ConfigResource(ConfigResource.Type.TOPIC, name);
        return switch (words[0]) {
            case "produce" -> produce(name, words[2], List.of(words).subList(3, words.length));
            case "send" -> await(sender.send(new ProducerRecord<>(name, words[2].getBytes(StandardCharsets.UTF_8))));
            case "consume" -> consume(name, words[2], Integer.parseInt(words[3]));
            case "create" -> await(admin.createTopics(List.of(
                    new NewTopic(name, Integer.parseInt(words[2]), REPLICAS).configs(Map.of(words[3], words[4])))).all());
            case "topics" -> admin.listTopics().names().get();
            case "describe" -> admin.describeTopics(names).allTopicNames().get().get(name).partitions().stream()
                    .map(each -> each.partition() + ":" + each.replicas().size() + ":" + each.isr().size()).toList();
            case "config" -> List.of(admin.describeConfigs(List.of(topic)).all().get().get(topic).get(words[2]).value());
            case "alter" -> await(admin.incrementalAlterConfigs(Map.of(topic,
                    List.of(new AlterConfigOp(new ConfigEntry(words[2], words[3]), AlterConfigOp.OpType.SET)))).all());
            case "grow" -> await(admin.createPartitions(Map.of(name, NewPartitions.increaseTo(Integer.parseInt(words[2])))).all());
            case "delete" -> await(admin.deleteTopics(names).all());
            case "groups" -> admin.listGroups().all().get().stream().map(GroupListing::groupId).toList();
            case "group" -> describe(admin.describeConsumerGroups(names).all().get().get(name));
            case "offsets" -> admin.listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata().get().entrySet().stream()
                    .map(each -> each.getKey().topic() + ":" + each.getKey().partition() + ":" + each.getValue().offset()).toList();
            case "delete-group" -> await(admin.deleteConsumerGroups(names).all());
            default -> throw new IllegalArgumentException("no command is called " + words[0]);
        };
    }

    private static List<String> await(Future<?> outcome) throws ExecutionException, InterruptedException {
        outcome.get();
        return List.of();
    }

    private static List<String> describe(ConsumerGroupDescription group) {
        List<String> words = new ArrayList<>(List.of(group.groupState().toString().toLowerCase(Locale.ROOT)));
        group.members().forEach(member ->
                member.assignment().topicPartitions().forEach(each -> words.add(member.clientId() + ":" + each.partition())));
        return words;
    }

    private List<String> produce(String topic, String codec, List<String> records) throws ExecutionException, InterruptedException {
        Properties settings = settings();
        if (!codec.equals("default")) {
            settings.put("compression.type", codec);
        }
        List<Future<?>> outcomes = new ArrayList<>();
        try (KafkaProducer<byte[], byte[]> producer =
                new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (String word : records) {
                String[] fields = word.split(",", -1);
                ProducerRecord<byte[], byte[]> record =
                        new ProducerRecord<>(topic, null, Long.valueOf(fields[0]), parse(fields[1]), parse(fields[2]));
                for (int i = 3; i < fields.length; i += 2) {
                    record.headers().add(fields[i], parse(fields[i + 1]));
                }
                outcomes.add(producer.send(record));
            }
        }
        for (Future<?> outcome : outcomes) {
            outcome.get();
        }
        return List.of();
    }

    private List<String> consume(String topic, String group, int count) {
        Properties settings = settings();
        settings.put("group.id", group);
        settings.put("auto.offset.reset", "earliest");
        List<String> words = new ArrayList<>();
        try (KafkaConsumer<byte[], byte[]> consumer =
                new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (words.size() < count) {
                for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofSeconds(1))) {
                    String word = record.timestamp() + "," + format(record.key()) + "," + format(record.value());
                    for (Header header : record.headers()) {
                        word += "," + header.key() + "," + format(header.value());
                    }
                    words.add(word);
                }
            }
        }
        return words;
    }

    private static byte[] parse(String field) {
        return field.equals("-") ? null : HexFormat.of().parseHex(field);
    }

    private static String format(byte[] data) {
        return data == null ? "-" : HexFormat.of().formatHex(data);
    }
}

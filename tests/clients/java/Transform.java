import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.errors.*;
import org.apache.kafka.common.serialization.*;

/** The first stage of the fault run's pipeline, on the newest protocols for groups and transactions. See README.md. */
public class Transform {
    /** For each partition of the source. */
    private static final int KEYS = 20;
    private static final Random CHANCE = new Random();
    /** Without a listener the client gives partitions up in the background, perhaps in the middle of a transaction. */
    private static final ConsumerRebalanceListener WITHIN_POLLS = new ConsumerRebalanceListener() {
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {}

        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}
    };

    public static void main(String[] arguments) {
        var common = Map.<String, Object>of("bootstrap.servers", arguments[0], "request.timeout.ms", 5000,
            "reconnect.backoff.max.ms", 500, "retry.backoff.max.ms", 200, "metadata.max.age.ms", 1000);
        var producing = new HashMap<>(common);
        producing.putAll(Map.of("transactional.id", "first-" + arguments[3], "transaction.timeout.ms", 5000));
        var consuming = new HashMap<>(common);
        consuming.putAll(Map.of("group.id", "first", "group.protocol", "consumer", "enable.auto.commit", false,
            "auto.offset.reset", "earliest", "isolation.level", "read_committed"));
        // After an error that a fault can cause, it starts again from the group's offsets, as an application would.
        while (true) {
            var producer = new KafkaProducer<>(producing, new StringSerializer(), new StringSerializer());
            var consumer = new KafkaConsumer<>(consuming, new StringDeserializer(), new ByteArrayDeserializer());
            try {
                producer.initTransactions();
                consumer.subscribe(List.of(arguments[1]), WITHIN_POLLS);
                while (true) {
                    var records = consumer.poll(Duration.ofSeconds(1));
                    if (!records.isEmpty()) transform(records, producer, consumer);
                    pause();
                }
            } catch (KafkaException | IllegalStateException error) {
                error.printStackTrace();
                if (isInexcusable(error)) Runtime.getRuntime().halt(1);
            }
            producer.close(Duration.ZERO);
            consumer.close(CloseOptions.timeout(Duration.ZERO));
        }
    }

    private static void transform(
        ConsumerRecords<String, byte[]> records, Producer<String, String> producer, Consumer<String, byte[]> consumer
    ) {
        var id = Long.toString(CHANCE.nextLong(Long.MAX_VALUE));
        var latest = new TreeMap<Integer, Long>();
        producer.beginTransaction();
        for (var record : records) {
            producer.send(new ProducerRecord<>("first", record.key(), id));
            int key = record.partition() * KEYS + (int) (record.offset() % KEYS);
            boolean deletes = record.offset() % 7 == 0;
            var update = new ProducerRecord<>("latest", "" + key, deletes ? null : "" + record.offset());
            update.headers().add("transaction", id.getBytes());
            producer.send(update);
            latest.put(key, deletes ? -1 - record.offset() : record.offset());
        }
        producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
        producer.flush();
        if (CHANCE.nextInt(8) == 0) {
            producer.abortTransaction();
            records.partitions().forEach(each -> consumer.seek(each, records.records(each).get(0).offset()));
            return;
        }
        var line = new StringBuilder("proposed " + id + " 0 " + records.count());
        latest.forEach((key, value) -> line.append(" " + key + " " + value));
        say(line);
        producer.commitTransaction();
        say("decided " + id);
    }

    private static boolean isInexcusable(Throwable error) {
        return error != null && (error instanceof UnknownServerException || error instanceof CorruptRecordException
            || error instanceof UnsupportedVersionException || isInexcusable(error.getCause()));
    }

    /** One write, so that no other client's line falls inside it. */
    private static void say(CharSequence line) {
        System.out.writeBytes((line + "\n").getBytes());
        System.out.flush();
    }

    /** Leaves the machine's time to the cluster. */
    private static void pause() {
        java.util.concurrent.locks.LockSupport.parkNanos(Duration.ofMillis(100).toNanos());
    }
}

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Produces and consumes with Kafka's Java client. See ../README.md. */
public class WithJava {
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    private static final Map<String, Class<?>> ASSIGNORS =
            Map.of("eager", RangeAssignor.class, "cooperative", CooperativeStickyAssignor.class);

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "produce" -> produce(args[1], args[2]);
            case "consume" -> consume(args[1], args[2], args[3], args[4], args.length > 5 ? args[5] : null);
            case "transact" -> transact(args[1], args[2], args[3], args[4]);
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    private static void produce(String bootstrap, String topic) throws Exception {
        var producers = new HashMap<String, KafkaProducer<String, String>>();
        var sent = new ArrayList<Future<?>>();
        for (String line; (line = INPUT.readLine()) != null; ) {
            if (line.isEmpty()) {
                for (var acknowledgement : sent) {
                    acknowledgement.get();
                }
                sent.clear();
                System.out.println("flushed");
            } else {
                var words = line.split(" ");
                var record = new ProducerRecord<>(topic, words[1], words[2]);
                record.headers().add("codec", words[0].getBytes(UTF_8));
                sent.add(producers.computeIfAbsent(words[0], codec -> producer(bootstrap, codec)).send(record));
            }
        }
        producers.values().forEach(KafkaProducer::close);
    }

    private static KafkaProducer<String, String> producer(String bootstrap, String codec) {
        return producer(Map.of("bootstrap.servers", bootstrap, "compression.type", codec, "linger.ms", 100));
    }

    private static KafkaProducer<String, String> producer(Map<String, Object> settings) {
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    private static KafkaConsumer<String, String> member(
            String bootstrap, String group, String rebalancing, String instance) {
        var settings = new HashMap<String, Object>(Map.of(
                "bootstrap.servers", bootstrap,
                "group.id", group,
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false,
                "isolation.level", "read_committed"));
        settings.put("group.instance.id", instance);
        if (rebalancing.equals("consumer")) {
            settings.put("group.protocol", "consumer");
        } else {
            settings.put("partition.assignment.strategy", List.of(ASSIGNORS.get(rebalancing)));
            settings.put("session.timeout.ms", 60_000);
            settings.put("heartbeat.interval.ms", 200);
        }
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    private static void consume(String bootstrap, String topic, String group, String rebalancing, String instance) {
        var endOfInput = CompletableFuture.supplyAsync(() -> INPUT.lines().count());
        try (var consumer = member(bootstrap, group, rebalancing, instance)) {
            consumer.subscribe(List.of(topic), new Reporter());
            while (!endOfInput.isDone()) {
                var records = consumer.poll(Duration.ofMillis(100));
                for (var record : records) {
                    var codec = new String(record.headers().lastHeader("codec").value(), UTF_8);
                    System.out.println(String.join(" ", "record", codec, record.key(), record.value()));
                }
                if (!records.isEmpty()) {
                    consumer.commitSync();
                }
            }
        }
    }

    private static void transact(String bootstrap, String from, String to, String group) throws Exception {
        try (var producer = producer(Map.of("bootstrap.servers", bootstrap, "transactional.id", group));
                var consumer = member(bootstrap, group, "eager", null)) {
            producer.initTransactions();
            consumer.subscribe(List.of(from));
            var unsent = new ArrayDeque<ConsumerRecord<String, String>>();
            for (String outcome; (outcome = INPUT.readLine()) != null; ) {
                while (unsent.isEmpty()) {
                    consumer.poll(Duration.ofMillis(100)).forEach(unsent::add);
                }
                var read = unsent.element();
                producer.beginTransaction();
                producer.send(new ProducerRecord<>(to, null, read.key(), read.value(), read.headers())).get();
                producer.sendOffsetsToTransaction(
                        Map.of(new TopicPartition(from, read.partition()), new OffsetAndMetadata(read.offset() + 1)),
                        consumer.groupMetadata());
                if (outcome.equals("commit")) {
                    producer.commitTransaction();
                    unsent.remove();
                } else {
                    producer.abortTransaction();
                }
                System.out.println("ended");
            }
        }
    }

    private static class Reporter implements ConsumerRebalanceListener {
        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            report("assigned", partitions);
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            report("revoked", partitions);
        }

        private static void report(String event, Collection<TopicPartition> partitions) {
            System.out.println(event + partitions.stream().map(each -> " " + each.partition()).collect(joining()));
        }
    }
}

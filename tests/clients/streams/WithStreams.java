import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;

/** A Kafka Streams application that adds up paid orders by region and minute. See ../README.md. */
public class WithStreams {
    private static final Duration MINUTE = Duration.ofMinutes(1);
    /** No record is too late, in whichever order partitions are read. */
    private static final Duration GRACE = Duration.ofHours(1);

    public static void main(String[] args) {
        var settings = Map.of(
                "bootstrap.servers", args[0],
                "state.dir", args[1],
                "application.id", "shop",
                "processing.guarantee", "exactly_once_v2",
                "default.key.serde", Serdes.StringSerde.class,
                "default.value.serde", Serdes.StringSerde.class);
        var streams = new KafkaStreams(topology(), new StreamsConfig(settings));
        streams.setStateListener((state, before) -> System.out.println(state));
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    private static Topology topology() {
        var builder = new StreamsBuilder();
        Consumed<String, String> timed = Consumed.with(WithStreams::timeOf);
        var regions = builder.table("customers", timed).mapValues(customer -> field(customer, 1));
        KStream<String, String> paid = builder.stream("orders", timed)
                .join(
                        builder.stream("payments", timed),
                        (order, payment) -> field(order, 1) + "," + field(payment, 1),
                        JoinWindows.ofTimeDifferenceAndGrace(MINUTE, GRACE));
        paid.to("paid");
        paid.map((order, sale) -> KeyValue.pair(field(sale, 0), field(sale, 1)))
                .join(regions, (amount, region) -> KeyValue.pair(region, amount))
                .map((customer, sale) -> sale)
                .groupByKey(Grouped.as("by-region"))
                .windowedBy(TimeWindows.ofSizeAndGrace(MINUTE, GRACE))
                .reduce(WithStreams::sum, Materialized.as("totals"))
                .toStream((region, total) -> region.key() + "@" + region.window().start())
                .to("totals");
        return builder.build();
    }

    private static long timeOf(ConsumerRecord<Object, Object> record, long partitionTime) {
        return Long.parseLong(field((String) record.value(), 0));
    }

    private static String sum(String one, String other) {
        return Long.toString(Long.parseLong(one) + Long.parseLong(other));
    }

    private static String field(String value, int index) {
        return value.split(",")[index];
    }
}

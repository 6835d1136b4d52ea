package shop;

import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.KafkaAdmin.NewTopics;
import org.springframework.kafka.core.KafkaTemplate;

/** A Spring Boot application that answers each request in capitals. See ../README.md. */
@SpringBootApplication
public class WithSpring {
    private final KafkaTemplate<String, String> template;
    private final Set<String> failed = ConcurrentHashMap.newKeySet();

    WithSpring(KafkaTemplate<String, String> template) {
        this.template = template;
    }

    public static void main(String[] args) {
        SpringApplication.run(WithSpring.class, args);
        System.out.println("started");
    }

    @Bean
    static NewTopics topics() {
        return new NewTopics(
                TopicBuilder.name("requests").partitions(3).build(),
                TopicBuilder.name("replies").partitions(3).build());
    }

    /** Fails once after it has answered a request that says so, and Spring delivers that request again. */
    @KafkaListener(topics = "requests", groupId = "shop", concurrency = "2")
    void answer(ConsumerRecord<String, String> request) {
        template.send("replies", request.key(), request.value().toUpperCase(Locale.ROOT)).join();
        if (request.value().equals("fail") && failed.add(request.key())) {
            throw new IllegalStateException("asked to fail");
        }
    }
}

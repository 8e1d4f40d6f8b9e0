import static org.junit.jupiter.api.Assertions.assertEquals;

import dogear.junit.Dogear;
import dogear.junit.DogearExtension;
import dogear.junit.Fault;
import dogear.junit.Held;
import dogear.junit.Rule;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** One crash, under each delivery guarantee. */
@ExtendWith(DogearExtension.class)
class CrashTest {
  @ParameterizedTest
  @CsvSource({"at-most-once, abcef", "at-least-once, abccdef", "exactly-once, abcdef"})
  void crashBetweenTwoWrites(String guarantee, String expected, Dogear dogear) throws Exception {
    String group = "copiers-" + UUID.randomUUID();
    String source = newTopic(dogear.bootstrap());
    String sink = newTopic(dogear.bootstrap());
    write(dogear.bootstrap(), source, "abcdef");

    // The fourth write, of "d", never reaches the broker, and the process dies waiting for it.
    Rule rule = dogear.faults().add(Fault.hold().api("Produce").topic(sink).skip(3).times(1));
    Process doomed = start(new Copier(dogear.bootstrap(), "doomed", guarantee, group, source, sink));
    try {
      rule.awaitFired(1, Duration.ofSeconds(60));
    } finally {
      doomed.destroyForcibly().waitFor();
    }
    rule.remove(Held.DROP);
    dogear.group(group).evict("doomed"); // In place of its session timeout.

    new Copier(dogear.bootstrap(), "heir", guarantee, group, source, sink).run();
    dogear.group(group).awaitNoLag();
    assertEquals(expected, read(dogear.bootstrap(), sink));
  }

  static Process start(Copier job) throws Exception {
    String java = ProcessHandle.current().info().command().orElseThrow();
    return new ProcessBuilder(
            java, "-cp", System.getProperty("java.class.path"), "Copier",
            job.bootstrap(), job.name(), job.guarantee(), job.group(), job.source(), job.sink())
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .start();
  }

  static String newTopic(String bootstrap) throws Exception {
    String name = "test-" + UUID.randomUUID();
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", bootstrap));
        var consumer = reader(bootstrap)) {
      admin.createTopics(List.of(new NewTopic(name, Optional.of(1), Optional.empty()))).all().get();
      // A rule counts retries too, so the partition must have its leader before the test begins.
      consumer.endOffsets(List.of(new TopicPartition(name, 0)));
    }
    return name;
  }

  static void write(String bootstrap, String topic, String letters) {
    Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap);
    try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
      for (String letter : letters.split("")) producer.send(new ProducerRecord<>(topic, letter));
    }
  }

  /** The topic's committed records, up to "f". */
  static String read(String bootstrap, String topic) {
    String letters = "";
    try (var consumer = reader(bootstrap)) {
      consumer.assign(List.of(new TopicPartition(topic, 0)));
      Instant deadline = Instant.now().plusSeconds(30);
      while (!letters.endsWith("f") && Instant.now().isBefore(deadline)) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) letters += record.value();
      }
    }
    return letters;
  }

  static KafkaConsumer<String, String> reader(String bootstrap) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", bootstrap,
            "auto.offset.reset", "earliest",
            "isolation.level", "read_committed",
            "fetch.max.wait.ms", 50);
    return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
  }
}

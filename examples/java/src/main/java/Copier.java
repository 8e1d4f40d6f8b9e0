import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The application under test. It copies one topic to another, two records at a time, up to the record "f". */
public record Copier(String bootstrap, String name, String guarantee, String group, String source, String sink) {
  public static void main(String[] words) throws Exception {
    new Copier(words[0], words[1], words[2], words[3], words[4], words[5]).run();
  }

  public void run() throws Exception {
    boolean transactional = guarantee.equals("exactly-once");
    Map<String, Object> writing = new HashMap<>(Map.of("bootstrap.servers", bootstrap));
    if (transactional) writing.put("transactional.id", group);
    Map<String, Object> reading =
        Map.of(
            "bootstrap.servers", bootstrap,
            "client.id", name,
            "group.id", group,
            "enable.auto.commit", false,
            "auto.offset.reset", "earliest",
            "fetch.max.wait.ms", 50,
            "max.poll.records", 2);

    try (var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer());
        var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer())) {
      if (transactional) producer.initTransactions();
      consumer.subscribe(List.of(source));
      for (String last = ""; !last.equals("f"); ) {
        ConsumerRecords<String, String> batch = consumer.poll(Duration.ofSeconds(60));
        if (batch.isEmpty()) throw new IllegalStateException("no record came");
        switch (guarantee) {
          case "at-most-once" -> {
            consumer.commitSync();
            last = write(producer, batch);
          }
          case "at-least-once" -> {
            last = write(producer, batch);
            consumer.commitSync();
          }
          default -> {
            producer.beginTransaction();
            last = write(producer, batch);
            producer.sendOffsetsToTransaction(batch.nextOffsets(), consumer.groupMetadata());
            producer.commitTransaction();
          }
        }
      }
    }
  }

  /** Gives the last value. */
  private String write(KafkaProducer<String, String> producer, ConsumerRecords<String, String> batch) throws Exception {
    String last = "";
    for (ConsumerRecord<String, String> record : batch) {
      last = record.value();
      producer.send(new ProducerRecord<>(sink, last)).get();
    }
    return last;
  }
}

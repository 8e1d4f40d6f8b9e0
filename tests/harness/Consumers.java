import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Kafka consumers, driven by lines on stdin. Uses only what kafka-clients has had since 2.1.
 *
 * <p>A command is "NAME VERB ARGUMENTS", and gets "NAME done" or "NAME failed CAUSE". In between, a consumer polls
 * on its own thread and prints "NAME record PARTITION OFFSET VALUE", "NAME assigned PARTITIONS" and "NAME revoked
 * PARTITIONS". It takes only as many records as "read" has allowed, so a test knows its position exactly. Its
 * last line is "NAME ended".
 */
public final class Consumers {
  public static void main(String[] arguments) throws IOException {
    Map<String, Driven> consumers = new HashMap<>();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      List<String> words = Arrays.asList(line.split(" "));
      consumers.computeIfAbsent(words.get(0), Driven::start).commands.add(words.subList(1, words.size()));
    }
    System.exit(0);
  }

  private static final class Driven implements ConsumerRebalanceListener {
    final Queue<List<String>> commands = new ConcurrentLinkedQueue<>();
    private final String name;
    private KafkaConsumer<String, String> consumer;
    private String topic;
    private long allowance;
    private List<String> trouble = List.of("none", "", ""); // Kind, partition and offset.
    private boolean closed;

    private Driven(String name) {
      this.name = name;
    }

    static Driven start(String name) {
      Driven driven = new Driven(name);
      new Thread(driven::run, name).start();
      return driven;
    }

    private void run() {
      while (!closed) {
        List<String> command = commands.poll();
        try {
          if (command != null) {
            obey(command.get(0), command.subList(1, command.size()));
          } else if (topic != null) {
            poll();
          } else {
            Thread.sleep(5);
          }
        } catch (Exception failure) {
          say("failed " + failure);
        }
      }
      say("ended");
    }

    private void obey(String verb, List<String> arguments) {
      switch (verb) {
        case "open" -> open(arguments);
        case "subscribe" -> consumer.subscribe(List.of(topic = arguments.get(0)), this);
        case "assign" -> consumer.assign(List.of(new TopicPartition(topic = arguments.get(0), 0)));
        case "read" -> allowance += Long.parseLong(arguments.get(0));
        case "trouble" -> trouble = arguments;
        case "seek" -> consumer.seek(
            new TopicPartition(topic, Integer.parseInt(arguments.get(0))), Long.parseLong(arguments.get(1)));
        case "position" -> consumer.assignment().forEach(consumer::position);
        case "commit" -> consumer.commitSync();
        case "commit-async" -> {
          consumer.commitAsync((offsets, failure) -> say(failure == null ? "done" : "failed " + failure));
          return;
        }
        case "close" -> {
          closed = true;
          consumer.close();
        }
        default -> throw new IllegalArgumentException(verb);
      }
      say("done");
    }

    private void open(List<String> settings) {
      Properties properties = new Properties();
      properties.put("max.poll.records", "1");
      for (String setting : settings) {
        String[] parts = setting.split("=", 2);
        properties.put(parts[0], parts[1]);
      }
      consumer = new KafkaConsumer<>(properties, new StringDeserializer(), new StringDeserializer());
    }

    private void poll() throws InterruptedException {
      applyAllowance(consumer.assignment());
      for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofMillis(30))) {
        allowance--;
        say("record " + record.partition() + " " + record.offset() + " " + record.value());
        if (trouble.subList(1, 3).equals(List.of("" + record.partition(), "" + record.offset()))) {
          stumble(record);
        }
      }
    }

    private void stumble(ConsumerRecord<String, String> record) throws InterruptedException {
      if (trouble.get(0).equals("retry")) {
        consumer.seek(new TopicPartition(topic, record.partition()), record.offset());
        Thread.sleep(50);
        return;
      }
      while (commands.isEmpty()) {
        Thread.sleep(5);
      }
    }

    private void applyAllowance(Collection<TopicPartition> partitions) {
      if (allowance > 0) {
        consumer.resume(partitions);
      } else {
        consumer.pause(partitions);
      }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
      applyAllowance(partitions);
      say("assigned" + numbers(partitions));
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
      say("revoked" + numbers(partitions));
    }

    private static String numbers(Collection<TopicPartition> partitions) {
      return partitions.stream().map(one -> " " + one.partition()).collect(Collectors.joining());
    }

    private void say(String text) {
      System.out.println(name + " " + text);
    }
  }
}

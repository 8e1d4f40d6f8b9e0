import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Prints a label for each parcel, and relies on auto-commit. Usage: Shipping.java BOOTSTRAP [--careless] */
public class Shipping {
  static volatile boolean stopping;

  public static void main(String[] arguments) {
    boolean careless = List.of(arguments).contains("--careless");
    var closed = new CompletableFuture<Void>();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      stopping = true;
      closed.join();
    }));
    Map<String, Object> settings =
        Map.of("bootstrap.servers", arguments[0], "group.id", "shipping", "auto.commit.interval.ms", 200);
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of("parcels"));
      var printed = CompletableFuture.<Void>completedFuture(null);
      while (!stopping) {
        for (var parcel : consumer.poll(Duration.ofMillis(50))) {
          printed = printed.thenCompose(done -> print(parcel.key()));
        }
        // The next poll may commit all that this one has given.
        if (!careless) printed.join();
      }
    } finally {
      closed.complete(null);
    }
  }

  /** The printer takes 20 ms for a label. */
  static CompletableFuture<Void> print(String parcel) {
    var printer = CompletableFuture.delayedExecutor(20, TimeUnit.MILLISECONDS);
    return CompletableFuture.runAsync(() -> System.out.println("label for " + parcel), printer);
  }
}

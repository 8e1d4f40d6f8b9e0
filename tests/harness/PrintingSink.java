import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** A Kafka Connect sink that prints "PARTITION OFFSET" for each record. */
public final class PrintingSink extends SinkConnector {
  private Map<String, String> settings;

  @Override public String version() { return "1"; }
  @Override public ConfigDef config() { return new ConfigDef(); }
  @Override public Class<? extends Task> taskClass() { return Printer.class; }
  @Override public void start(Map<String, String> given) { settings = given; }
  @Override public List<Map<String, String>> taskConfigs(int most) { return List.of(settings); }
  @Override public void stop() {}

  public static final class Printer extends SinkTask {
    @Override public String version() { return "1"; }
    @Override public void start(Map<String, String> settings) {}
    @Override public void stop() {}

    @Override
    public void put(Collection<SinkRecord> records) {
      records.forEach(record -> System.out.println(record.kafkaPartition() + " " + record.kafkaOffset()));
    }
  }
}

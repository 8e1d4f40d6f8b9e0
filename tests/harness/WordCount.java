import java.util.Arrays;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Produced;

/** Kafka Streams' word count. Arguments: the input topic, the output topic, and properties as key=value. */
public class WordCount {
  public static void main(String[] arguments) {
    Properties properties = new Properties();
    for (String pair : Arrays.copyOfRange(arguments, 2, arguments.length)) {
      properties.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    }
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream(arguments[0], Consumed.with(Serdes.String(), Serdes.String()))
        .flatMapValues(line -> Arrays.asList(line.split(" ")))
        .groupBy((key, word) -> word, Grouped.with(Serdes.String(), Serdes.String()))
        .count()
        .toStream()
        .mapValues((word, count) -> word + " " + count)
        .to(arguments[1], Produced.with(Serdes.String(), Serdes.String()));
    new KafkaStreams(builder.build(), properties).start();
  }
}

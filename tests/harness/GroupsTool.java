import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.kafka.tools.consumer.group.ConsumerGroupCommand;

/** Runs kafka-consumer-groups for each line of tab-separated arguments on stdin, and prints a form feed after it. */
public final class GroupsTool {
  public static void main(String[] arguments) throws IOException {
    System.setErr(System.out);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      ConsumerGroupCommand.main(line.split("\t"));
      System.out.println("\n\f");
    }
  }
}

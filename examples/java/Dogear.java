import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A test's own dogear. It needs $KAFKA, a broker's address, and $DOGEAR unless dogear is on the PATH. */
public final class Dogear implements AutoCloseable {
  private static final String BINARY = System.getenv().getOrDefault("DOGEAR", "dogear");

  public final String bootstrap;
  private final String http;
  private final Process process;

  public Dogear() throws IOException {
    process =
        new ProcessBuilder(BINARY, "serve", "--ephemeral", "--enable-faults", "--upstream", System.getenv("KAFKA"))
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    String ports = process.inputReader().readLine();
    bootstrap = field(ports, "bootstrap");
    http = field(ports, "http");
  }

  /** Runs a command, and gives its output. A refusal or a timeout fails the test, with the reason. */
  public String run(String... words) throws IOException, InterruptedException {
    List<String> line = new ArrayList<>(List.of(BINARY));
    line.addAll(List.of(words));
    line.addAll(List.of("--http", http));
    Process command = new ProcessBuilder(line).redirectErrorStream(true).start();
    String output = new String(command.getInputStream().readAllBytes());
    if (command.waitFor() != 0) throw new AssertionError(output);
    return output;
  }

  @Override
  public void close() {
    process.destroyForcibly();
  }

  private static String field(String json, String name) throws IOException {
    Matcher found = Pattern.compile('"' + name + "\":\"([^\"]*)").matcher(String.valueOf(json));
    if (!found.find()) throw new IOException("dogear did not start");
    return found.group(1);
  }
}

// Reads the options of `dogear verify`, and prints its verdict.
#include "proxy/cli/commands/verify_command.h"

#include <fstream>
#include <random>

#include <fmt/format.h>

#include "proxy/cli/output/table.h"
#include "proxy/cluster/rdkafka/masking.h"
#include "proxy/config/time_text.h"
#include "proxy/server/logging.h"
#include "proxy/verify/verify.h"

namespace dogear::cli {
namespace {

int64_t number_within(const Arguments& given, const std::string& flag, int64_t lowest, int64_t highest) {
  const int64_t number = given.number(flag);
  if (number < lowest || number > highest)
    throw std::invalid_argument(fmt::format("{} must be from {} to {}", flag, lowest, highest));
  return number;
}

verify::Options verify_options(const Arguments& given, const VerifyContext& context) {
  const config::Config config = context.read_config();
  verify::Options options{.command = given.values.at("COMMAND"),
                          .group = given.at("--group"),
                          .input_topic = given.at("--input-topic"),
                          .key = given.find("--key").value_or("{id}"),
                          .value = given.find("--value"),
                          .sample_file = given.find("--sample"),
                          .id_at = given.find("--id-at"),
                          .output_topic = given.find("--output-topic"),
                          .stdout_pattern = given.find("--stdout-pattern"),
                          .effects_command = given.find("--effects-command"),
                          .dead_letter_topic = given.find("--dead-letter-topic"),
                          .match = given.find("--match").value_or("key"),
                          .exactly_once = given.has("--exactly-once"),
                          .may_exit = given.has("--may-exit"),
                          .steps = given.values.at("--step"),
                          .skipped_steps = given.values.at("--skip-step"),
                          .log_folder = given.find("--logs"),
                          .serve_flags = context.serve_flags,
                          .has_config_file = std::ranges::any_of(
                              context.serve_flags, [](const std::string& one) { return one.starts_with("--config="); }),
                          .bootstrap = config.bootstrap_list(),
                          .client = config.client};
  if (options.group.empty()) throw std::invalid_argument("--group is empty");
  constexpr int64_t memorable_seeds = 1'000'000;
  options.seed = given.has("--seed") ? number_within(given, "--seed", 0, std::numeric_limits<int64_t>::max())
                                     : std::random_device()() % memorable_seeds;
  if (given.has("--partitions"))
    options.partitions = static_cast<int32_t>(number_within(given, "--partitions", 1, 1000));
  if (given.has("--patience")) options.patience = config::parse_duration(given.at("--patience"));
  if (options.patience < std::chrono::seconds{1} || options.patience > std::chrono::hours{1})
    throw std::invalid_argument("--patience must be from 1s to 1h");
  return options;
}

// A client property's value may be a password, and is left for the reader to fill in.
std::string command_to_repeat(const std::vector<std::string>& typed, bool has_seed, uint64_t seed) {
  std::vector<std::string> words;
  bool is_own = true;
  for (size_t i = 0; i < typed.size(); ++i) {
    is_own &= typed[i] != "--";
    const bool is_property = is_own && i > 0 && (typed[i - 1] == "-X" || typed[i].starts_with("-X"));
    const std::string name = typed[i].substr(0, typed[i].find('='));
    const std::string value = typed[i].substr(std::min(name.size() + 1, typed[i].size()));
    const bool is_secret = is_property && cluster::holds_a_secret(name, value);
    words.push_back(shell_word(is_secret ? name + "=..." : typed[i]));
    if (i == 1 && !has_seed) words.push_back(fmt::format("--seed {}", seed));
  }
  return fmt::to_string(fmt::join(words, " "));
}

std::ofstream open_report(const std::optional<std::string>& path) {
  std::ofstream file;
  if (path) file.open(*path);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + printable(*path));
  return file;
}

}  // namespace

std::vector<Parameter> verify_parameters() {
  using enum Parameter::Count;
  return {
      {"--group", "The service's consumer group", "GROUP", required},
      {"--input-topic", "The topic that it reads, which gets this run's records", "TOPIC", required},
      {"--partitions", "Of that topic, if it has to be created [4]", "N"},
      {"--key", "The inputs' keys, with {id} or {uuid} filled in [{id}]", "TEMPLATE"},
      {"--value", R"(Their values, in the same way [{"id":"{id}"}])", "TEMPLATE"},
      {"--sample", "Take the values from this file in turn: JSON, or one to a line", "FILE"},
      {"--id-at", "Put the id into this field of each value, such as /order/id", "POINTER"},
      {"--output-topic", "Its effects are records in this topic", "TOPIC"},
      {"--match", "Where those have the id: key, value, header:NAME or a JSON pointer [key]", "WHERE"},
      {"--dead-letter-topic", "Its records count as effects too, by their keys or values", "TOPIC"},
      {"--stdout-pattern", "Or they are the lines that it prints and that fit this; a group in it has the id", "REGEX"},
      {"--effects-command", "Or this shell command lists them, one id to a line", "COMMAND"},
      {"--exactly-once", "No effect may be there twice"},
      {"--may-exit", "It exits on purpose when something fails, and is started again"},
      {"--seed", "Decides the order of the faults [a random one]", "N"},
      {"--step", "Only this fault; may be repeated", "NAME", repeated},
      {"--skip-step", "All but this one; may be repeated", "NAME", repeated},
      {"--patience", "How long it may make no progress [30s]", "DURATION"},
      {"--logs", "Keep the service's and dogear's logs in this folder", "DIR"},
      {"--junit", "Write the verdict to this file as JUnit XML too", "FILE"},
      {"--json-file", "And to this one as JSON", "FILE"},
      {"--json", "Print JSON, for scripts"},
      {"COMMAND", "After --, it runs one copy of the service; {bootstrap} and {instance} are filled in", "", repeated},
  };
}

int run_verify(const Arguments& given, const VerifyContext& context) try {
  const verify::Options options = verify_options(given, context);
  std::ofstream junit = open_report(given.find("--junit"));
  std::ofstream json = open_report(given.find("--json-file"));
  const auto began = std::chrono::steady_clock::now();
  const verify::Verdict verdict = verify::run_and_judge(options, [&](const std::string& line) {
    const std::string text = fmt::format(
        "{:5.1f} s  {}\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count(), line);
    std::ignore = std::fputs(text.c_str(), stderr);
  });
  const std::string again = command_to_repeat(context.typed, given.has("--seed"), options.seed);
  if (junit.is_open() && !(junit << verdict_as_junit(verdict, options.group, again)).flush())
    throw std::runtime_error("cannot write the --junit file");
  if (json.is_open() && !(json << verdict_as_json(verdict, again)).flush())
    throw std::runtime_error("cannot write the --json-file");
  fmt::print("{}", given.has("--json") ? verdict_as_json(verdict, again) : verdict_as_text(verdict, again));
  return std::to_underlying(verdict.outcome);
} catch (const std::exception& error) {
  server::report_failure(error.what());
  return std::to_underlying(verify::Verdict::Outcome::cannot_tell);
}

}  // namespace dogear::cli

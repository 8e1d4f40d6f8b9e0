#include "proxy/verify/effects.h"

#include <fstream>
#include <thread>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include "protocol/text.h"
#include "proxy/cluster/rdkafka/topic_streams.h"
#include "proxy/verify/instance.h"

namespace dogear::verify {

using namespace std::chrono_literals;

namespace {

constexpr std::string_view header_prefix = "header:";

class TopicEffects final : public Effects {
 public:
  TopicEffects(const Options& options, const Inputs& inputs, cluster::Client& client)
      : Effects(inputs), client_(client), match_(options.match) {
    for (const auto& name : {options.output_topic, options.dead_letter_topic}) {
      if (name) topics_.push_back({*name, std::make_unique<cluster::TopicReader>(client, *name, ends_of(*name))});
    }
  }

  void read() override {
    for (const Topic& topic : topics_) {
      for (const cluster::TopicRecord& record : topic.reader->take()) {
        ++records_;
        // A dead letter has the input's form, and not the output's.
        count_in(&topic == topics_.data() ? matched_in(record)
                                          : record.key.value_or("") + " " + record.value.value_or(""));
      }
    }
  }

  void mark() override {
    for (Topic& topic : topics_) topic.mark = ends_of(topic.name);
  }

  bool has_reached_mark() const override {
    return std::ranges::all_of(topics_, [](const Topic& topic) {
      if (topic.mark.size() != topic.reader->positions().size())
        throw std::runtime_error("the output topic has got more partitions");
      return std::ranges::equal(topic.reader->positions(), topic.mark, std::greater_equal{});
    });
  }

  std::string hint() const override {
    const std::string name = protocol::quoted(topics_.front().name);
    return records_ == 0 ? fmt::format("nothing has been written to topic {}", name)
                         : fmt::format("topic {} has got {} records; is --match {} right?", name, records_,
                                       protocol::quoted(match_));
  }

 private:
  struct Topic {
    std::string name;
    std::unique_ptr<cluster::TopicReader> reader;
    std::vector<int64_t> mark;
  };

  std::vector<int64_t> ends_of(const std::string& topic) { return cluster::open_topic(client_, topic, 1); }

  std::string matched_in(const cluster::TopicRecord& record) const {
    if (match_ == "key") return record.key.value_or("");
    if (match_ == "value") return record.value.value_or("");
    if (match_.starts_with(header_prefix)) {
      const auto header =
          std::ranges::find(record.headers, match_.substr(header_prefix.size()), &cluster::TopicRecord::Header::key);
      return header != record.headers.end() ? header->value.value_or("") : "";
    }
    boost::json::error_code error;
    const boost::json::value value = boost::json::parse(record.value.value_or(""), error, {}, {.max_depth = 200});
    const boost::json::value* field = error ? nullptr : value.find_pointer(match_, error);
    return field != nullptr ? boost::json::serialize(*field) : "";
  }

  cluster::Client& client_;
  const std::string match_;
  std::vector<Topic> topics_;
  size_t records_ = 0;
};

class OutputEffects final : public Effects {
 public:
  OutputEffects(const Options& options, const Inputs& inputs) : Effects(inputs), pattern_(*options.stdout_pattern) {}

  void see_output(std::string_view line) override {
    ++lines_;
    const re2::StringPiece text(line.data(), line.size());
    std::array<re2::StringPiece, 2> parts;
    const bool has_group = pattern_.NumberOfCapturingGroups() > 0;
    if (pattern_.Match(text, 0, text.size(), RE2::UNANCHORED, parts.data(), has_group ? 2 : 0))
      count_in(has_group ? std::string_view(parts[1].data(), parts[1].size()) : line);
  }

  std::string hint() const override {
    return fmt::format("it has printed {} lines on standard output; is --stdout-pattern right?", lines_);
  }

 private:
  const RE2 pattern_;
  size_t lines_ = 0;
};

class ListedEffects final : public Effects {
 public:
  ListedEffects(const Options& options, const Inputs& inputs, std::filesystem::path folder)
      : Effects(inputs), command_(*options.effects_command), patience_(options.patience), folder_(std::move(folder)) {}

  // It may fail for a while, as when a table has yet to be made, or is locked.
  void read() override {
    const auto began = Clock::now();
    if (began < due_) return;
    failure_ = list();
    due_ = Clock::now() + std::max<Clock::duration>(100ms, Clock::now() - began);
    if (failure_.empty()) listed_ = began;
    if (began > listed_ + 2 * patience_) throw std::runtime_error(hint());
  }

  void mark() override { marked_ = Clock::now(); }
  bool has_reached_mark() const override { return listed_ >= marked_; }

  std::string hint() const override {
    return failure_.empty() ? fmt::format("--effects-command lists {} lines; do they have the inputs' ids?", lines_)
                            : "--effects-command " + failure_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Runs the command and counts its lines anew. Returns why it failed, or an empty string.
  std::string list() {
    const std::filesystem::path listing = folder_ / "effects.txt";
    const std::filesystem::path errors = folder_ / "effects.log";
    for (const auto& file : {listing, errors}) std::filesystem::remove(file);
    Process process({"/bin/sh", "-c", command_}, {}, File::to_append(listing), File::to_append(errors));
    for (const auto deadline = Clock::now() + patience_; !process.ending(); std::this_thread::sleep_for(2ms)) {
      Supervision::check();
      if (Clock::now() >= deadline) throw std::runtime_error("--effects-command does not end");
    }
    if (!process.has_succeeded())
      return fmt::format("{}: {}", *process.ending(),
                         protocol::quoted(fmt::to_string(fmt::join(last_lines_of(errors, 1), ""))));
    forget_all();
    lines_ = 0;
    std::ifstream lines(listing);
    for (std::string line; std::getline(lines, line); ++lines_) count_in(line);
    return {};
  }

  const std::string command_;
  const std::chrono::milliseconds patience_;
  const std::filesystem::path folder_;
  Clock::time_point due_;
  Clock::time_point listed_ = Clock::now();
  Clock::time_point marked_;
  std::string failure_;
  size_t lines_ = 0;
};

}  // namespace

void Effects::count_in(std::string_view text) {
  for (const size_t number : inputs_.named_in(text)) {
    counts_.resize(std::max(counts_.size(), number + 1));
    ++counts_[number];
  }
}

void check_effects(const Options& options) {
  if (int{options.output_topic.has_value()} + int{options.stdout_pattern.has_value()} +
          int{options.effects_command.has_value()} >
      1)
    throw std::invalid_argument("give only one of --output-topic, --stdout-pattern and --effects-command");
  if (options.exactly_once && !options.has_effects())
    throw std::invalid_argument("--exactly-once needs --output-topic, --stdout-pattern or --effects-command");
  if (options.output_topic == options.input_topic || options.dead_letter_topic == options.input_topic)
    throw std::invalid_argument("the output topic is the input topic");
  if (options.dead_letter_topic &&
      options.output_topic.value_or(*options.dead_letter_topic) == options.dead_letter_topic)
    throw std::invalid_argument("--dead-letter-topic goes with another --output-topic");
  const std::string& match = options.match;
  if (match != "key" && !options.output_topic) throw std::invalid_argument("--match goes with --output-topic");
  if (match != "key" && match != "value" && !match.starts_with(header_prefix) && !match.starts_with('/'))
    throw std::invalid_argument("--match takes key, value, header:NAME, or a JSON pointer such as /order/id");
  if (const RE2 pattern(options.stdout_pattern.value_or(""), RE2::Quiet); !pattern.ok())
    throw std::invalid_argument("--stdout-pattern: " + pattern.error());
}

std::unique_ptr<Effects> watch_effects(const Options& options, const Inputs& inputs, cluster::Client& client,
                                       const std::filesystem::path& folder) {
  if (options.output_topic) return std::make_unique<TopicEffects>(options, inputs, client);
  if (options.stdout_pattern) return std::make_unique<OutputEffects>(options, inputs);
  if (options.effects_command) return std::make_unique<ListedEffects>(options, inputs, folder);
  return nullptr;
}

}  // namespace dogear::verify

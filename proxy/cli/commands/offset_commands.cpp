// Commands that change, export and import offsets.
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <system_error>

#include <absl/strings/str_split.h>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "proxy/admin/files/offsets_file.h"
#include "proxy/admin/http/url.h"
#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/commands/plans.h"
#include "proxy/cli/commands/topic_choice.h"
#include "proxy/cli/output/table.h"
#include "proxy/config/time_text.h"

namespace dogear::cli {

using namespace config;

namespace {

namespace json = boost::json;

constexpr const char* time_help = R"(2026-12-25T10:00:00.000 (UTC unless it has a zone), epoch ms, or "10m ago")";

std::vector<Parameter> reset_targets() {
  return {{"--to-earliest", "To the start of the log"},
          {"--to-latest", "To the end of the log"},
          {"--to-current", "To where the group is; to the end where it has no offset"},
          {"--to-offset", "To this offset", "N"},
          {"--shift-by", "By this many records; negative goes back", "N"},
          {"--to-datetime", std::string("To the first record since ") + time_help, "TIME"},
          {"--by-duration", "To the first record since this long ago: 15m, 7d, PT1H30M", "DURATION"},
          {"--from-file", "To the offsets in a CSV or JSON file; - is standard input", "FILE"}};
}

Parameter live_parameter() {
  return {"--live", "Even if members are running: the owners carry on from the new offsets"};
}
Parameter execute_parameter() { return {"--execute", "Do it; without this, only the plan is printed"}; }

std::vector<Parameter> changing(std::vector<Parameter> parameters) {
  parameters.push_back(live_parameter());
  parameters.push_back(execute_parameter());
  return parameters;
}

// Says how it was understood, since a missing zone is an easy mistake.
int64_t epoch_ms(const ApiClient& api, const std::string& text) {
  const Moment now = std::chrono::floor<Milliseconds>(std::chrono::system_clock::now());
  const Moment time = parse_time(text, now);
  if (!api.flags().json) {
    fmt::print("The time is {}, {} {}.\n\n", exact_time(time), rough_duration(std::chrono::abs(now - time)),
               time > now ? "from now" : "ago");
  }
  return time.time_since_epoch().count();
}

std::string read_input(const std::string& path) {
  const auto failure = [&] {
    return std::system_error(errno, std::generic_category(), "cannot read " + printable(path));
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"),
                                                     std::fclose);
  FILE* file = path == "-" ? stdin : opened.get();
  if (file == nullptr) throw failure();
  std::string text;
  std::array<char, 65536> buffer{};
  while (std::feof(file) == 0) {
    text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file));
    if (std::ferror(file) != 0) throw failure();
    if (text.size() > admin::max_offsets_file_size)
      throw std::runtime_error(fmt::format("the file is larger than {} MiB", admin::max_offsets_file_size >> 20));
  }
  return text;
}

void post_change(const ApiClient& api, const Arguments& given, const std::string& action, const json::object& body) {
  api.ask({"POST", group_path(given.at("GROUP")) + "/" + action, json::serialize(body)},
          [&](const json::object& plan) { show_plans(json::array(1, plan), api); });
}

void change(const ApiClient& api, const Arguments& given, const std::string& action, json::object body) {
  body["live"] = given.has("--live");
  body["execute"] = given.has("--execute");
  if (given.has("--evict")) body["evict"] = true;
  post_change(api, given, action, body);
}

void send_file(const ApiClient& api, const Arguments& given, const std::string& file,
               const std::optional<std::string>& group) {
  std::string path = fmt::format("offsets/import?live={}&execute={}", given.has("--live"), given.has("--execute"));
  if (group) path += "&group=" + admin::percent_encode(*group);
  api.ask({"POST", path, read_input(file)},
          [&](const json::object& answer) { show_plans(answer.at("plans").as_array(), api); });
}

json::object reset_target(const ApiClient& api, const Arguments& given) {
  if (given.has("--to-offset")) return {{"to", "offset"}, {"value", given.number("--to-offset")}};
  if (given.has("--shift-by")) return {{"to", "shift"}, {"value", given.number("--shift-by")}};
  if (given.has("--to-datetime")) return {{"to", "datetime"}, {"value", epoch_ms(api, given.at("--to-datetime"))}};
  if (given.has("--by-duration"))
    return {{"to", "duration"}, {"value", parse_duration(given.at("--by-duration")).count()}};
  return {{"to", given.has("--to-earliest") ? "earliest" : given.has("--to-latest") ? "latest" : "current"}};
}

void reset(const ApiClient& api, const Arguments& given) {
  std::vector<std::string> targets;
  std::ranges::transform(reset_targets(), std::back_inserter(targets), &Parameter::name);
  if (std::ranges::count_if(targets, [&](const std::string& name) { return given.has(name); }) != 1)
    throw std::invalid_argument(fmt::format("reset needs exactly one of {}", fmt::join(targets, ", ")));
  if (given.has("--from-file")) {
    if (given.has("--topic")) throw std::invalid_argument("--from-file takes its topics from the file, not --topic");
    if (given.has("--evict")) throw std::invalid_argument("--evict does not go with --from-file");
    return send_file(api, given, given.at("--from-file"), given.at("GROUP"));
  }
  if (given.has("--topic") == given.has("--all-topics"))
    throw std::invalid_argument("reset needs either --topic or --all-topics");

  json::array topics = chosen_topics(given);
  json::object body = reset_target(api, given);
  if (topics.empty()) {
    body["all_topics"] = true;
  } else {
    body["topics"] = std::move(topics);
  }
  change(api, given, "reset", std::move(body));
}

void delete_offsets(const ApiClient& api, const Arguments& given) {
  if (given.has("--topic") == given.has("--all-topics"))
    throw std::invalid_argument("delete needs either --topic or --all-topics");
  post_change(api, given, "delete-offsets",
              {{"topics", chosen_topics(given)},
               {"all_topics", given.has("--all-topics")},
               {"execute", given.has("--execute")}});
}

void apply_plan(const ApiClient& api, const Arguments& given) {
  post_change(api, given, "apply",
              {{"plan_id", given.at("--plan")}, {"live", given.has("--live")}, {"evict", given.has("--evict")}});
}

void undo(const ApiClient& api, const Arguments& given) { change(api, given, "undo", {}); }

void restore_moment(const ApiClient& api, const Arguments& given) {
  change(api, given, "restore", {{"at_ms", epoch_ms(api, given.at("--at"))}});
}

void import_offsets(const ApiClient& api, const Arguments& given) {
  send_file(api, given, given.at("FILE"), given.find("--group"));
}

// One offset to a line, for editors and diff.
void show_export(const json::object& answer) {
  std::string lines;
  for (const json::value& row : answer.at("offsets").as_array())
    lines += (lines.empty() ? "\n  " : ",\n  ") + json::serialize(row);
  fmt::print("{{\"offsets\": [{}\n]}}\n", lines);
}

void export_offsets(const ApiClient& api, const Arguments& given) {
  const std::string path = given.has("GROUP") ? group_path(given.at("GROUP")) + "/offsets" : "offsets";
  if (!given.has("--csv")) return api.ask({"GET", path}, show_export);
  if (api.flags().json) throw std::invalid_argument("export takes either --csv or --json");
  const std::string text = api.fetch(path + "?format=csv");
  if (isatty(STDOUT_FILENO) == 0) return fmt::print("{}", text);
  // CSV has no escapes, so a group id could drive the terminal.
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty()))
    fmt::print("{}\n", printable(std::string(line)));
}

}  // namespace

std::vector<Command> offset_commands() {
  using enum Parameter::Count;
  const Parameter all_topics{"--all-topics", "Every topic in which the group has offsets"};
  std::vector<Parameter> of_reset{required_group(), topics_parameter(), all_topics};
  std::ranges::copy(reset_targets(), std::back_inserter(of_reset));
  of_reset.push_back(evict_parameter());
  return {
      {"reset", "Move a group's offsets", reset, changing(of_reset)},
      {"undo", "Reverse a group's last reset, skip, delete, restore or import", undo,
       changing({required_group(), evict_parameter()})},
      {"restore", "Put a group's offsets back to where they were at a time", restore_moment,
       changing({required_group(), {"--at", time_help, "TIME", required}, evict_parameter()})},
      {"delete",
       "Delete a group's offsets in topics that its members do not read",
       delete_offsets,
       {required_group(), topics_parameter(), all_topics, execute_parameter()}},
      {"apply",
       "Execute exactly the plan that a reset, undo, restore or delete has printed",
       apply_plan,
       {required_group(), {"--plan", "Its id", "ID", required}, live_parameter(), evict_parameter()}},
      {"export",
       "Print one group's offsets, or all, as JSON",
       export_offsets,
       {optional_group(), {"--csv", "As the CSV of kafka-consumer-groups instead"}}},
      {"import", "Set offsets from a CSV or JSON file, all or none", import_offsets,
       changing({{"FILE", "The file; - is standard input", "", required},
                 {"--group", "The group of rows that name none; other groups' rows are left out", "GROUP"}})},
  };
}

}  // namespace dogear::cli

// Commands for fault rules, and for events that a test injects.
#include <absl/strings/numbers.h>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/admin/http/url.h"
#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/commands/topic_choice.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"
#include "proxy/config/time_text.h"

namespace dogear::cli {

using namespace config;

namespace {

namespace json = boost::json;

std::string field_of(const std::string& flag) {
  std::string name = flag.substr(2);
  std::ranges::replace(name, '-', '_');
  return name;
}

void add_rule(const ApiClient& api, const Arguments& given) {
  json::object rule;
  for (const char* flag : {"--id", "--group", "--client-id", "--member", "--error"}) {
    if (given.has(flag)) rule[field_of(flag)] = given.at(flag);
  }
  if (given.has("--api")) rule["api"] = fmt::to_string(fmt::join(given.values.at("--api"), ","));
  for (const json::value& topic : chosen_topics(given)) rule.insert(topic.as_object().begin(), topic.as_object().end());
  for (const char* flag : {"--close", "--drop-reply", "--hold", "--applied"}) {
    if (given.has(flag)) rule[field_of(flag)] = true;
  }
  for (const char* flag : {"--skip", "--times", "--seed", "--broker"}) {
    if (given.has(flag)) rule[field_of(flag)] = given.number(flag);
  }
  for (const char* flag : {"--delay", "--for"}) {
    if (given.has(flag)) rule[field_of(flag) + "_ms"] = parse_duration(given.at(flag)).count();
  }
  if (double probability = 0; given.has("--probability")) {
    if (!absl::SimpleAtod(given.at("--probability"), &probability) || !(probability > 0 && probability <= 1)) {
      throw std::invalid_argument(
          fmt::format("--probability: {} is not above 0 and at most 1", protocol::quoted(given.at("--probability"))));
    }
    rule["probability"] = probability;
  }
  // The id alone, for a script to keep.
  api.ask({"POST", "faults", json::serialize(rule)},
          [](const json::object& added) { fmt::print("{}\n", printable(cell(added.at("id")))); });
}

std::string words_of(const json::value& rule, std::initializer_list<const char*> fields) {
  std::vector<std::string> words;
  for (const char* field : fields) {
    const json::value* value = rule.as_object().if_contains(field);
    if (value != nullptr && !value->is_null() && *value != false)
      words.push_back(fmt::format("{}={}", field, cell(*value)));
  }
  return fmt::to_string(fmt::join(words, " "));
}

void show_rules(const json::object& answer) {
  std::vector<Row> rows{{"ID", "MATCHES", "ACTION", "WHEN", "MATCHED", "HITS", "HELD", "SPENT"}};
  for (const json::value& rule : answer.at("rules").as_array()) {
    const std::string action = words_of(rule, {"error", "applied", "delay_ms"});
    std::string when = words_of(rule, {"skip", "times", "for_ms"});
    if (const auto probability = rule.at("probability").to_number<double>(); probability < 1)
      when += fmt::format(" probability={} {}", probability, words_of(rule, {"seed"}));
    rows.push_back({cell(rule.at("id")),
                    words_of(rule, {"api", "group", "client_id", "member", "topic", "partitions", "broker"}),
                    action.empty() ? cell(rule.at("action")) : action, when, cell(rule.at("matched")),
                    cell(rule.at("hits")), cell(rule.at("held")), cell(rule.at("spent"))});
  }
  print_table(rows);
}

std::string drop_query(const Arguments& given) { return fmt::format("?drop={}", given.has("--drop")); }

std::string id_query(const Arguments& given) {
  return drop_query(given) + (given.has("ID") ? "&id=" + admin::percent_encode(given.at("ID")) : "");
}

void list_rules(const ApiClient& api, const Arguments&) { api.ask({"GET", "faults"}, show_rules); }
void remove_rule(const ApiClient& api, const Arguments& given) {
  api.ask({"DELETE", "faults" + id_query(given)}, show_result);
}
void clear_rules(const ApiClient& api, const Arguments& given) {
  api.ask({"DELETE", "faults" + drop_query(given)}, show_result);
}
void release_held(const ApiClient& api, const Arguments& given) {
  api.ask({"POST", "faults/release" + id_query(given)}, show_result);
}

void inject(const ApiClient& api, const Arguments& given, const std::string& event, const json::object& body = {}) {
  api.ask({"POST", group_path(given.at("GROUP")) + "/" + event, json::serialize(body)}, show_result);
}

void rebalance(const ApiClient& api, const Arguments& given) { inject(api, given, "rebalance"); }
void expire(const ApiClient& api, const Arguments& given) { inject(api, given, "expire"); }
void evict(const ApiClient& api, const Arguments& given) {
  inject(api, given, "evict", {{"member", given.at("MEMBER")}});
}
void fence(const ApiClient& api, const Arguments& given) {
  inject(api, given, "fence", {{"member", given.at("MEMBER")}});
}

void unavailable(const ApiClient& api, const Arguments& given) {
  json::object body;
  body["for_ms"] = parse_duration(given.at("--for")).count();
  inject(api, given, "unavailable", body);
}

std::vector<Parameter> rule_parameters() {
  return {
      {"--api", "Match requests of these APIs, such as OffsetCommit,TxnOffsetCommit", "NAME[,...]",
       Parameter::Count::repeated},
      {"--group", "Match requests that name this group", "GROUP"},
      {"--client-id", "Match requests of this client", "ID"},
      {"--member", "Match requests of this member, by its id or its instance id", "ID"},
      {"--topic", "Match requests that name this topic, or these partitions, which alone then get an error",
       "T[:P,...]"},
      {"--broker", "Match requests to this broker", "ID"},
      {"--error", "Answer with this error, such as NOT_COORDINATOR", "NAME"},
      {"--applied", "Apply the request before it gets that error"},
      {"--delay", "Wait this long, such as 500ms, then carry on", "DURATION"},
      {"--close", "Close the connection, without applying the request"},
      {"--drop-reply", "Apply the request, then close the connection in place of its reply"},
      {"--hold", "Keep the request until 'faults release'"},
      {"--skip", "Let this many matching requests pass first", "N"},
      {"--times", "Fire this many times [without end]", "N"},
      {"--probability", "Fire on this share of them [1]", "P"},
      {"--seed", "Of that choice [0]", "N"},
      {"--for", "Stop firing after this long", "DURATION"},
      {"--id", "The rule's name [a number]", "ID"},
  };
}

}  // namespace

std::vector<Command> fault_commands() {
  using enum Parameter::Count;
  const Parameter member{"MEMBER", "Its id, its instance id or its client id", "", required};
  const Parameter drop{"--drop", "Never apply what is held, and close its connections"};
  return {
      {"add", "Add a rule, and print its id", add_rule, rule_parameters()},
      {"list", "List the rules, with their hits", list_rules},
      {"remove",
       "Remove a rule, and let go of what it holds",
       remove_rule,
       {{"ID", "The rule's id", "", required}, drop}},
      {"clear", "Remove every rule", clear_rules, {drop}},
      {"release", "Let held requests go on", release_held, {{"ID", "The rule that holds them [all]"}, drop}},
      {"rebalance", "Make a group rebalance", rebalance, {required_group()}},
      {"evict", "Remove a member, as if its session had timed out", evict, {required_group(), member}},
      {"fence", "Remove a member, as if another had taken its place", fence, {required_group(), member}},
      {"expire", "Make a group's offsets expire", expire, {required_group()}},
      {"unavailable",
       "Make a group's coordinator unavailable",
       unavailable,
       {required_group(), {"--for", "How long, such as 5s", "DURATION", required}}},
  };
}

}  // namespace dogear::cli

// Commands that ask a running dogear are described as data, so that only main.cpp needs CLI11.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace dogear::cli {

class ApiClient;

struct Parameter {
  enum class Count { optional, required, repeated };

  std::string name;  // "--option", or "POSITIONAL"
  std::string help;
  std::string value_name;  // an option without one is a flag
  Count count = Count::optional;
};

// What was given for each of a command's parameters.
struct Arguments {
  std::map<std::string, std::vector<std::string>> values;

  bool has(const std::string& name) const { return !values.at(name).empty(); }
  const std::string& at(const std::string& name) const { return values.at(name).at(0); }
  int64_t number(const std::string& name) const;  // throws std::invalid_argument
  std::optional<std::string> find(const std::string& name) const {
    return has(name) ? std::optional(at(name)) : std::nullopt;
  }
};

struct Command {
  std::string name;
  std::string help;
  // Prints the result, or throws the reason that there is none: std::invalid_argument for wrong usage.
  void (*run)(const ApiClient&, const Arguments&);
  std::vector<Parameter> parameters;
};

inline Parameter required_group() { return {"GROUP", "The group's id", "", Parameter::Count::required}; }
inline Parameter optional_group() { return {"GROUP", "The group's id"}; }
inline Parameter evict_parameter() {
  return {"--evict", "Remove an owner that has not let go 5 s after it is told, and not only at its rebalance timeout"};
}
inline Parameter since_parameter() { return {"--since", "Only those since then: 15m, or 2026-12-25T10:00:00", "TIME"}; }
int64_t since_ms(const Arguments& given);  // --since in epoch milliseconds, or 0 without it

// Each list is in the file of its name. A new command needs only a function and an entry there.
std::vector<Command> server_commands();     // dogear ...
std::vector<Command> group_commands();      // dogear groups ...
std::vector<Command> offset_commands();     // dogear offsets ...
std::vector<Command> steering_commands();   // dogear groups ...
std::vector<Command> policy_commands();     // dogear policy ...
std::vector<Command> retention_commands();  // dogear retention ...; in policy_commands.cpp
std::vector<Command> fault_commands();      // dogear faults ...
std::vector<Command> snapshot_commands();   // dogear snapshots ...
Command lag_command();                      // dogear groups lag
Command timeline_command();                 // dogear groups timeline
Command history_command();                  // dogear groups history
Command record_command();                   // dogear groups record
Command skip_command();                     // dogear offsets skip
Command audit_command();                    // dogear audit
Command wait_command();                     // dogear wait

}  // namespace dogear::cli

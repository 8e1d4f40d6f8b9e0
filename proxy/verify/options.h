#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace dogear::verify {

// What `dogear verify` is asked to do.
struct Options {
  std::vector<std::string> command;  // of the service, with its placeholders
  std::string group;
  std::string input_topic;
  int32_t partitions = 4;  // of an input topic that has to be created

  std::string key = "{id}";
  std::optional<std::string> value;
  std::optional<std::string> sample_file;
  std::optional<std::string> id_at;  // a JSON pointer into the values

  // At most one of these three says where the effects are.
  std::optional<std::string> output_topic;
  std::optional<std::string> stdout_pattern;
  std::optional<std::string> effects_command;
  std::optional<std::string> dead_letter_topic;  // its records count as effects too
  std::string match = "key";                     // in the output topic

  bool exactly_once = false;
  bool may_exit = false;
  uint64_t seed = 0;
  std::vector<std::string> steps;  // none is all
  std::vector<std::string> skipped_steps;
  std::chrono::milliseconds patience = std::chrono::seconds{30};
  std::optional<std::string> log_folder;

  // How to reach the cluster: for the ephemeral instance, and for verify's own client.
  std::vector<std::string> serve_flags;
  bool has_config_file = false;
  std::string bootstrap;
  std::map<std::string, std::string> client;

  bool has_effects() const { return output_topic || stdout_pattern || effects_command; }
};

}  // namespace dogear::verify

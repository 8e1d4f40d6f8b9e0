// The commands that ask a running dogear, over its HTTP port. Each prints its result, or throws the reason it has none.
#pragma once

#include <optional>
#include <string>

namespace dogear::cli {

struct OperatorFlags {
  std::string http = "127.0.0.1:9080";
  std::string ca;
  std::string token_file;
  bool json = false;
  std::optional<std::string> group;
  bool all = false;
  bool force = false;
  std::string directory;
};

void show_status(const OperatorFlags& flags);
void list_groups(const OperatorFlags& flags);
void describe_group(const OperatorFlags& flags);
void delete_group(const OperatorFlags& flags);
void adopt_group(const OperatorFlags& flags);
void release_group(const OperatorFlags& flags);
void back_up(const OperatorFlags& flags);

}  // namespace dogear::cli

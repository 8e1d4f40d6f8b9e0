#include "proxy/cluster/rdkafka/properties.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include <absl/strings/str_split.h>

#include "proxy/cluster/rdkafka/handles.h"

namespace dogear::cluster {

bool is_property(const std::string& name) {
  const Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> trial(rd_kafka_conf_new());
  std::array<char, 512> refusal{};
  return rd_kafka_conf_set(trial.get(), name.c_str(), "", refusal.data(), refusal.size()) != RD_KAFKA_CONF_UNKNOWN;
}

// It lists them only as a table in Markdown.
std::vector<std::string> property_names() {
  char* text = nullptr;
  size_t size = 0;
  FILE* table = open_memstream(&text, &size);
  if (table == nullptr) return {};
  rd_kafka_conf_properties_show(table);
  std::ignore = std::fclose(table);
  const Owned<char, std::free> owner(text);
  std::vector<std::string> names;
  for (const absl::string_view row : absl::StrSplit(absl::string_view(text, size), '\n')) {
    if (row.find(" | ") != absl::string_view::npos) names.emplace_back(row.substr(0, row.find(' ')));
  }
  return names;
}

}  // namespace dogear::cluster

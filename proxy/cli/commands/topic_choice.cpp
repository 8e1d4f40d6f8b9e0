#include "proxy/cli/commands/topic_choice.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::cli {

namespace json = boost::json;

namespace {

json::object topic_choice(const std::string& text) {
  const size_t colon = text.find(':');
  json::object choice{{"topic", text.substr(0, colon)}};
  if (colon == std::string::npos) return choice;
  json::array& partitions = choice["partitions"].emplace_array();
  const std::string list = text.substr(colon + 1);
  for (const absl::string_view one : absl::StrSplit(list, ',')) {
    int32_t partition = 0;
    if (!absl::SimpleAtoi(one, &partition) || partition < 0)
      throw std::invalid_argument(
          fmt::format("--topic: {} is not like orders or orders:0,1,2", protocol::quoted(text)));
    partitions.emplace_back(partition);
  }
  return choice;
}

}  // namespace

json::array chosen_topics(const Arguments& given) {
  json::array topics;
  std::ranges::transform(given.values.at("--topic"), std::back_inserter(topics), topic_choice);
  return topics;
}

}  // namespace dogear::cli

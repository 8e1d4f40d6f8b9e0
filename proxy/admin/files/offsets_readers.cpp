#include "proxy/admin/files/offsets_readers.h"

#include <algorithm>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::admin::offsets_readers {

void refuse(std::string_view place, std::string_view cause) {
  throw std::invalid_argument(fmt::format("{}: {}", place, cause));
}

std::string shown(std::string_view value) {
  constexpr size_t max_shown_length = 80;
  const std::string_view start = protocol::java_prefix(value, max_shown_length);
  return protocol::quoted(start) + (start.size() < value.size() ? "..." : "");
}

std::string line_name(size_t line) { return fmt::format("line {}", line); }

bool is_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit); }

std::optional<Field> field_named(std::string_view spelled) {
  using enum Field;
  static const std::map<std::string, Field> fields{{"group", group},           {"groupid", group},
                                                   {"groupname", group},       {"consumergroup", group},
                                                   {"consumergroupid", group}, {"topic", topic},
                                                   {"topicname", topic},       {"partition", partition},
                                                   {"partitionid", partition}, {"offset", offset},
                                                   {"currentoffset", offset},  {"committedoffset", offset},
                                                   {"newoffset", new_offset},  {"leaderepoch", leader_epoch},
                                                   {"metadata", metadata}};
  constexpr size_t longer_than_any = 20;
  std::string name;
  for (const char c : spelled) {
    if (absl::ascii_isalnum(c)) name += absl::ascii_tolower(c);
    if (name.size() == longer_than_any) break;
  }
  const auto found = fields.find(name);
  return found == fields.end() ? std::nullopt : std::optional(found->second);
}

std::string_view stripped(std::string_view text) {
  const absl::string_view rest = absl::StripAsciiWhitespace(absl::string_view(text.data(), text.size()));
  return {rest.data(), rest.size()};
}

}  // namespace dogear::admin::offsets_readers

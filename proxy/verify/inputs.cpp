#include "proxy/verify/inputs.h"

#include <filesystem>
#include <fstream>
#include <random>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/admin/files/saved_text.h"

namespace dogear::verify {

namespace json = boost::json;

namespace {

constexpr size_t max_sample_bytes = size_t{16} << 20;
constexpr json::parse_options sample_depth{.max_depth = 200};

bool has_placeholder(std::string_view text) { return text.contains("{id}") || text.contains("{uuid}"); }

std::string with_id(const std::string& text, uint64_t id) {
  return absl::StrReplaceAll(
      text, {{"{id}", std::to_string(id)}, {"{uuid}", fmt::format("00000000-0000-4000-8000-{:012}", id)}});
}

std::string read_sample_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(max_sample_bytes + 1, '\0');
  file.read(bytes.data(), std::ssize(bytes));
  if (!file.is_open() || file.bad()) throw std::invalid_argument("it cannot be read");
  bytes.resize(file.gcount());
  if (bytes.size() > max_sample_bytes) throw std::invalid_argument("it is larger than 16 MiB");
  return bytes;
}

// Plain text is a value to a line, but JSON with a mistake or a comment in it must not be taken for that.
void check_lines(const std::vector<std::string>& lines, const json::error_code& as_a_whole) {
  const std::string* other = nullptr;
  bool has_object = false;
  for (const std::string& line : lines) {
    if (const absl::string_view bare = absl::StripAsciiWhitespace(line); bare == "{" || bare == "[")
      throw std::invalid_argument("it looks like JSON on several lines, and is not valid: " + as_a_whole.message());
    json::error_code error;
    has_object |= json::parse(with_id(line, 1), error, {}, sample_depth).is_object();
    if (error && other == nullptr) other = &line;
  }
  if (has_object && other != nullptr)
    throw std::invalid_argument("it has JSON on other lines, but not on this one: " + protocol::quoted_start(*other));
}

// A JSON array, one JSON value on several lines, or a value to a line.
std::vector<std::string> samples_in(const std::string& bytes) {
  std::string room;
  const std::string text(admin::as_utf8(bytes, room));
  if (text.contains('\0') || protocol::valid_utf8(text) != text) throw std::invalid_argument("it is not UTF-8 text");
  std::vector<std::string> lines = absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
  if (lines.empty()) throw std::invalid_argument("it is empty");

  json::error_code error;
  const json::value whole = json::parse(text, error, {}, sample_depth);
  if (!error && whole.is_array()) {
    lines.clear();
    for (const json::value& one : whole.get_array()) lines.push_back(json::serialize(one));
    if (lines.empty()) throw std::invalid_argument("its array is empty");
  } else if (!error) {
    lines = {std::string(absl::StripAsciiWhitespace(absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}})))};
  } else {
    check_lines(lines, error);
  }
  return lines;
}

// Puts the id into the field at that JSON pointer, as a number, a UUID or a string, whichever was there.
std::string with_id_at(const std::string& value, const std::string& pointer, uint64_t id) {
  json::error_code error;
  json::value parsed = json::parse(value, error, {}, sample_depth);
  json::value* field = error ? nullptr : parsed.find_pointer(pointer, error);
  if (field == nullptr) {
    throw std::invalid_argument(fmt::format("--id-at: the value {} is not JSON with a field {}",
                                            protocol::quoted_start(value), protocol::quoted(pointer)));
  }
  constexpr size_t uuid_size = 36;
  const bool is_uuid = field->is_string() && field->get_string().size() == uuid_size &&
                       std::ranges::count(field->get_string(), '-') == 4;
  *field = field->is_number() ? json::value(id) : json::value(with_id(is_uuid ? "{uuid}" : "{id}", id));
  return json::serialize(parsed);
}

uint64_t random_first_id() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(100'000'000, 900'000'000)(source);
}

}  // namespace

Inputs::Inputs(const Options& options)
    : key_(options.key),
      values_{options.value.value_or(R"({"id":"{id}"})")},
      id_at_(options.id_at),
      first_id_(random_first_id()) {
  try {
    if (options.sample_file) values_ = samples_in(read_sample_file(*options.sample_file));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(
        fmt::format("the sample file {}: {}", protocol::quoted(*options.sample_file), error.what()));
  }
  for (size_t number = 0; id_at_ && number < values_.size(); ++number) record(number);
  const bool values_have_ids = id_at_ || std::ranges::all_of(values_, has_placeholder);
  if (options.has_effects() && !has_placeholder(key_) && !values_have_ids && !options.match.starts_with("header:"))
    throw std::invalid_argument("neither the keys nor the values have {id} or {uuid}, so no effect could be found");
}

cluster::TopicRecord Inputs::record(size_t number) const {
  const uint64_t id = first_id_ + number;
  const std::string value = with_id(values_[number % values_.size()], id);
  return {.key = with_id(key_, id),
          .value = id_at_ ? with_id_at(value, *id_at_, id) : value,
          .headers = {{"dogear-id", std::to_string(id)}}};
}

std::set<size_t> Inputs::named_in(std::string_view text) const {
  constexpr const char* digits = "0123456789";
  std::set<size_t> numbers;
  for (size_t start = text.find_first_of(digits); start != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_not_of(digits, start), text.size());
    if (uint64_t id = 0; absl::SimpleAtoi({&text[start], end - start}, &id) && id - first_id_ < max_count)
      numbers.insert(id - first_id_);
    start = text.find_first_of(digits, end);
  }
  return numbers;
}

}  // namespace dogear::verify

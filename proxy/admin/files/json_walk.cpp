#include "proxy/admin/files/json_walk.h"

#include <boost/json/basic_parser_impl.hpp>
#include <fmt/format.h>

namespace dogear::admin {
namespace {

// What Boost.JSON's parser calls.
class JsonHandler {
  using Kind = JsonItem::Kind;
  using Text = boost::json::string_view;
  using Error = boost::json::error_code;

 public:
  static constexpr size_t max_object_size = std::numeric_limits<size_t>::max();
  static constexpr size_t max_array_size = max_object_size;
  static constexpr size_t max_key_size = max_object_size;
  static constexpr size_t max_string_size = max_object_size;

  explicit JsonHandler(const std::function<void(const JsonItem&)>& visit) : visit_(visit) {}

  bool on_object_begin(Error& /*error*/) { return open(Kind::object, "{...}"); }
  bool on_array_begin(Error& /*error*/) { return open(Kind::array, "[...]"); }
  bool on_object_end(size_t /*size*/, Error& /*error*/) { return close(); }
  bool on_array_end(size_t /*size*/, Error& /*error*/) { return close(); }

  bool on_key_part(Text part, size_t /*size*/, Error& /*error*/) { return append(key_, part); }
  bool on_key(Text part, size_t /*size*/, Error& /*error*/) { return append(key_, part); }
  bool on_string_part(Text part, size_t /*size*/, Error& /*error*/) { return append(string_, part); }
  bool on_string(Text part, size_t /*size*/, Error& /*error*/) {
    if (string_.empty()) return give(Kind::string, {part.data(), part.size()});
    return append(string_, part) && give(Kind::string, string_);
  }

  bool on_int64(int64_t number, Text /*text*/, Error& /*error*/) { return give(Kind::integer, fmt::to_string(number)); }
  bool on_uint64(uint64_t number, Text /*text*/, Error& /*error*/) {
    return give(Kind::integer, fmt::to_string(number));
  }
  bool on_double(double number, Text /*text*/, Error& /*error*/) {
    return give(Kind::other, fmt::format("{:#}", number));
  }
  bool on_bool(bool value, Error& /*error*/) { return give(Kind::other, value ? "true" : "false"); }
  bool on_null(Error& /*error*/) { return give(Kind::null, "null"); }

  static bool on_document_begin(Error& /*error*/) { return true; }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_number_part(Text /*text*/, Error& /*error*/) { return true; }
  static bool on_comment_part(Text /*text*/, Error& /*error*/) { return true; }
  static bool on_comment(Text /*text*/, Error& /*error*/) { return true; }

 private:
  static bool append(std::string& whole, Text part) {
    whole.append(part.data(), part.size());
    return true;
  }

  bool give(Kind kind, std::string_view text) {
    visit_({kind, depth_, key_, text});
    key_.clear();
    string_.clear();
    return true;
  }

  bool open(Kind kind, std::string_view text) {
    give(kind, text);
    ++depth_;
    return true;
  }

  bool close() {
    --depth_;
    return give(Kind::end, {});
  }

  const std::function<void(const JsonItem&)>& visit_;
  size_t depth_ = 0;
  std::string key_;
  std::string string_;
};

}  // namespace

std::optional<JsonError> walk_json(std::string_view text, const std::function<void(const JsonItem&)>& visit) {
  boost::json::parse_options lenient;
  lenient.allow_comments = true;
  lenient.allow_trailing_commas = true;
  boost::json::basic_parser<JsonHandler> parser(lenient, visit);
  boost::json::error_code error;
  const size_t read = parser.write_some(/*more=*/false, text.data(), text.size(), error);
  if (!error && read < text.size()) error = boost::json::error::extra_data;
  return error ? std::optional{JsonError{read, error.message()}} : std::nullopt;
}

}  // namespace dogear::admin

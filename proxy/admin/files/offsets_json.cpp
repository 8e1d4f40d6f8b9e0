// Finds the entries of offsets in a JSON file, without building the document in memory.
#include <algorithm>
#include <stdexcept>
#include <vector>

#include <fmt/core.h>

#include "protocol/wire.h"
#include "proxy/admin/files/json_walk.h"
#include "proxy/admin/files/offsets_readers.h"

namespace dogear::admin::offsets_readers {
namespace {

using Kind = JsonItem::Kind;

// The result of a first pass: where the list of offsets is. If a key is repeated, here or in an entry, the last counts.
struct JsonOutline {
  std::optional<size_t> list;  // which item opens it, from 0
  std::optional<std::string> group;
  bool group_is_text = true;
};

// Null if the text is not JSON. The first character does not settle that, since CSV may begin with any group id.
std::optional<JsonOutline> outline_json(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || !std::string_view("{[/").contains(text[first])) return std::nullopt;
  JsonOutline outline;
  size_t count = 0;
  const std::optional<JsonError> error = walk_json(text, [&](const JsonItem& item) {
    const size_t index = count++;
    if (item.kind == Kind::end || item.depth > 1) return;
    if (item.depth == 0 || item.key == "offsets")
      outline.list = item.kind == Kind::array ? std::optional{index} : std::nullopt;
    if (item.key != "group") return;
    outline.group = item.text.substr(0, protocol::max_string_size + 1);
    outline.group_is_text = item.kind == Kind::string;
  });
  if (!error) return outline;
  if (looks_like_csv(text)) return std::nullopt;
  refuse(line_name(1 + std::ranges::count(text.substr(0, error->position), '\n')),
         fmt::format("the JSON is malformed at {}: {}", shown(text.substr(error->position, 20)), error->cause));
}

// The keys of one entry that name a field.
class JsonEntry {
 public:
  explicit JsonEntry(size_t number) : number_(number) {}

  std::string place() const { return fmt::format("entry {}", number_); }

  void add(const JsonItem& item) {
    constexpr size_t max_keys = 100;
    const std::optional<Field> field = field_named(item.key);
    if (!field) return;
    std::erase_if(keys_, [&](const Key& one) { return one.name == item.key; });
    if (item.kind != Kind::null) keys_.push_back({std::string(item.key), *field, item.kind, std::string(item.text)});
    if (keys_.size() > max_keys) refuse_repeat(item.key);
  }

  void give_to(RowSink& sink) const {
    Values values;
    for (const Key& key : keys_) {
      if (key.kind != Kind::string && key.kind != Kind::integer) {
        refuse(place(),
               fmt::format("{} is {}, which is neither text nor plain digits", shown(key.name), shown(key.text)));
      }
      if (!values.try_emplace(key.field, key.text).second) refuse_repeat(key.name);
    }
    sink.add(number_, std::move(values));
  }

 private:
  struct Key {
    std::string name;
    Field field;
    Kind kind;
    std::string text;
  };

  [[noreturn]] void refuse_repeat(std::string_view key) const {
    refuse(place(), shown(key) + " means the same as another key");
  }

  size_t number_;
  std::vector<Key> keys_;
};

void read_entries(std::string_view text, const JsonOutline& outline, RowSink& sink) {
  if (!outline.list) throw std::invalid_argument("the JSON has no list named \"offsets\"");
  if (!outline.group_is_text) throw std::invalid_argument("the JSON's \"group\" is not text");
  sink.expect_entries(outline.group);
  size_t count = 0;
  size_t entries = 0;
  std::optional<size_t> list_depth;  // while it is open
  JsonEntry entry(0);
  walk_json(text, [&](const JsonItem& item) {
    if (count++ == *outline.list) return void(list_depth = item.depth);
    if (!list_depth) return;
    const size_t depth = item.depth - *list_depth;
    if (depth == 0) list_depth.reset();
    if (depth == 2 && item.kind != Kind::end) entry.add(item);
    if (depth != 1) return;
    if (item.kind == Kind::end) return entry.give_to(sink);
    entry = JsonEntry(++entries);
    if (item.kind != Kind::object)
      refuse(entry.place(), shown(item.text) + " is not an object with a topic, partition and offset");
  });
}

}  // namespace

bool read_json_offsets(std::string_view text, RowSink& sink) {
  const auto outline = outline_json(text);
  if (outline) read_entries(text, *outline, sink);
  return outline.has_value();
}

}  // namespace dogear::admin::offsets_readers

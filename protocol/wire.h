// Reader and Writer walk the same description of a message:
//
//   struct Example {
//     std::string name;
//     std::optional<std::string> rack;
//     std::optional<Uuid> id;
//
//     static void fields(auto& wire, auto& self) {  // self is const when writing
//       wire(self.name);
//       wire(self.rack, since(3));
//     }
//     static void tagged_fields(auto& tag, auto& self) { tag(0, self.id); }  // optional; in rising order
//   };
//
// A field's C++ type gives its encoding, and std::optional makes it nullable. Compact lengths and tagged fields belong
// to the walkers. Two member names are special: `UnknownTags tags` keeps the tagged fields that would otherwise be
// skipped, and `std::string_view rest` keeps all bytes after the described fields. A message with
// `static constexpr bool replaces_bad_text = true` is decoded as a broker decodes it: see `Reader::replace_bad_text`.
#pragma once

#include <bit>
#include <concepts>
#include <cstring>
#include <limits>
#include <optional>
#include <stdexcept>
#include <vector>

#include "protocol/buffer.h"
#include "protocol/invariant.h"
#include "protocol/types.h"

namespace dogear::protocol {

using Version = int16_t;

struct Versions {
  Version oldest = 0;
  Version newest = std::numeric_limits<Version>::max();

  constexpr bool has(Version version) const { return version >= oldest && version <= newest; }
  constexpr bool empty() const { return oldest > newest; }
  friend bool operator==(Versions, Versions) = default;
};

constexpr Versions since(Version oldest) { return {.oldest = oldest}; }
constexpr Versions until(Version newest) { return {.newest = newest}; }
constexpr Versions no_versions{0, -1};

// How one message is laid out. Flexible versions have compact lengths and tagged fields.
struct Format {
  Version version = 0;
  bool flexible = false;
};

struct UnknownTag {
  uint32_t tag = 0;
  std::string bytes;
};
using UnknownTags = std::vector<UnknownTag>;

// Like Bytes, but pointing into the input, for record batches that are only passed along.
struct BytesView {
  std::string_view data;
};

class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

constexpr size_t max_string_size = 32767;

// Puts U+FFFD in place of each malformed sequence, as Java does on reading. False, with the text left as it was, if it
// would no longer fit the wire.
bool make_utf8(std::string& text);

// An array element can be one byte on the wire and a hundred in memory, so a frame's size alone is no bound.
constexpr size_t max_elements_per_message = 2'000'000;

// Swaps between this machine's byte order and the wire's.
template <std::integral T>
constexpr T big_endian(T value) {
  return std::endian::native == std::endian::big ? value : std::byteswap(value);
}

class Reader;

// A field is a number, a described struct, or sized: a string, bytes or an array, which begin with a length.
template <class T>
concept Described = requires(Reader& reader, T& value) { T::fields(reader, value); };
template <class T>
concept String = !Described<T> && (std::convertible_to<T, std::string_view> || requires(T id) { id.text; });
template <class T>
concept Sized =
    String<T> || std::same_as<T, Bytes> || std::same_as<T, BytesView> || requires { typename T::allocator_type; };

// The type of that length in versions that are not flexible.
template <Sized T>
using FixedLength = std::conditional_t<String<T>, int16_t, int32_t>;

// Throws Malformed on bad input. Every length is checked against the input before anything is allocated.
class Reader {
 public:
  explicit Reader(std::string_view input, Format format = {}) : input_(input), format_(format) {}

  // Lifts the limit on array elements, for records that dogear has written itself and must be able to read.
  void trust_lengths() { elements_left_ = std::numeric_limits<size_t>::max(); }

  // How many more array elements may be read, over all arrays together.
  size_t elements_left() const { return elements_left_; }
  void limit_elements(size_t count) { elements_left_ = count; }

  // Passes strings through `make_utf8`. One that is still not UTF-8 afterwards grew too long, so a broker could neither
  // store it nor send it back. Group ids stay as they are, since a group with a malformed id is left to the cluster.
  void replace_bad_text() { replaces_bad_text_ = true; }

  Version version() const { return format_.version; }
  std::string_view remaining() const { return input_; }

  template <class T>
  void operator()(T& field, Versions present = {}) {
    if (present.has(version())) get(field);
  }

  // A field that may be null only in some versions.
  template <class T>
  void nullable(std::optional<T>& field, Versions may_be_null) {
    may_be_null.has(version()) ? get(field) : get(field.emplace());
  }

  // The single element of what later versions made an array, without a length or tagged fields of its own.
  template <class T>
  void only(std::vector<T>& array) {
    if constexpr (Described<T>) {
      T::fields(*this, array.emplace_back());
    } else {
      get(array.emplace_back());
    }
  }

  template <class T>
  T read() {
    T value{};
    get(value);
    return value;
  }

  std::string_view take(size_t count) {
    if (count > input_.size()) [[unlikely]]
      ends_early(count);
    const std::string_view taken(input_.data(), count);
    input_.remove_prefix(count);
    return taken;
  }

  uint32_t varint() {
    if (!input_.empty() && static_cast<uint8_t>(input_.front()) < 0x80) return static_cast<uint8_t>(take(1).front());
    return long_varint();
  }

  void skip_tags();

 private:
  static constexpr int64_t null = -1;

  template <std::integral T>
  void get(T& value) {
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    value = big_endian(value);
  }
  void get(bool& value) { value = read<int8_t>() != 0; }
  void get(Error& value) { value = Error{read<int16_t>()}; }
  void get(Timeout& value) { value = Timeout{read<int32_t>()}; }
  void get(Timestamp& value) { value = Timestamp{std::chrono::milliseconds{read<int64_t>()}}; }
  void get(Uuid& value) { take(value.bytes.size()).copy(value.bytes.data(), value.bytes.size()); }

  template <Sized T>
  int64_t length() {
    return format_.flexible ? int64_t{varint()} - 1 : read<FixedLength<T>>();
  }

  void fill(std::string_view& value, size_t size) {
    if (size > max_string_size) [[unlikely]]
      string_too_long(size);
    value = take(size);
  }
  void fill_exactly(std::string& value, size_t size) {
    std::string_view view;
    fill(view, size);
    if (size > 0 || !value.empty()) value = view;
  }
  void fill(std::string& value, size_t size) {
    fill_exactly(value, size);
    if (replaces_bad_text_ && size > 0) make_utf8(value);
  }
  void fill(GroupId& value, size_t size) { fill_exactly(value.text, size); }
  void fill(Bytes& value, size_t size) { value.data = take(size); }
  void fill(BytesView& value, size_t size) { value.data = take(size); }
  template <class Kind>
  void fill(Id<Kind>& value, size_t size) {
    fill(value.text, size);
  }
  template <class T>
  void fill(std::vector<T>& array, size_t size) {
    allow_elements(size);
    array.resize(size);
    for (T& element : array) get(element);
  }

  template <Sized T>
  void get(T& value) {
    const int64_t size = length<T>();
    if (size <= null) [[unlikely]]
      unexpected_null();
    fill(value, static_cast<size_t>(size));
  }

  template <class T>
  void get(std::optional<T>& value) {
    value.reset();
    if constexpr (Sized<T>) {
      if (const int64_t size = length<T>(); size > null) fill(value.emplace(), size);
    } else {
      if (read<int8_t>() > null) get(value.emplace());
    }
  }

  template <Described T>
  void get(T& message) {
    T::fields(*this, message);
    if constexpr (requires { message.rest; }) {
      message.rest = take(input_.size());
    } else if (format_.flexible) {
      for (uint32_t count = varint(); count > 0; --count) get_tag(message);
    }
  }

  template <class T>
  void get_tag(T& message) {
    [[maybe_unused]] const uint32_t found = varint();
    [[maybe_unused]] const std::string_view bytes = take(varint());
    [[maybe_unused]] bool known = false;
    auto match = [&](uint32_t tag, auto& field) {
      if (tag != found) return;
      const std::string_view after = std::exchange(input_, bytes);
      get(field.emplace());
      input_ = after;
      known = true;
    };
    if constexpr (requires { T::tagged_fields(match, message); }) T::tagged_fields(match, message);
    if constexpr (requires { message.tags; }) {
      if (known) return;
      spend_elements(1);
      message.tags.push_back({found, std::string(bytes)});
    }
  }

  void allow_elements(size_t count) {
    if (count > input_.size()) [[unlikely]]
      ends_early(count);
    spend_elements(count);
  }
  void spend_elements(size_t count) {
    if (count > elements_left_) [[unlikely]]
      too_many_elements();
    elements_left_ -= count;
  }

  uint32_t long_varint();
  [[noreturn]] void ends_early(size_t wanted) const;
  [[noreturn]] static void string_too_long(size_t size);
  [[noreturn]] static void unexpected_null();
  [[noreturn]] static void too_many_elements();

  std::string_view input_;
  Format format_;
  size_t elements_left_ = max_elements_per_message;
  bool replaces_bad_text_ = false;
};

// Appends to a buffer.
class Writer {
 public:
  explicit Writer(Buffer& output, Format format = {}) : output_(output), format_(format) {}

  Version version() const { return format_.version; }

  template <class T>
  void operator()(const T& field, Versions present = {}) {
    if (present.has(version())) put(field);
  }

  // Versions that have no null get an empty value.
  template <class T>
  void nullable(const std::optional<T>& field, Versions may_be_null) {
    field || may_be_null.has(version()) ? put(field) : put(T{});
  }

  template <class T>
  void only(const std::vector<T>& array) {
    invariant(array.size() == 1, "a version without batches carries one element");
    if constexpr (Described<T>) {
      T::fields(*this, array.front());
    } else {
      put(array.front());
    }
  }

  void raw(std::string_view bytes) { output_.append(bytes); }

  void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) put(static_cast<uint8_t>(value | 0x80));
    put(static_cast<uint8_t>(value));
  }

 private:
  static constexpr int64_t null = -1;

  template <std::integral T>
  void put(T value) {
    value = big_endian(value);
    std::memcpy(output_.prepare(sizeof value).data(), &value, sizeof value);
    output_.commit(sizeof value);
  }
  void put(bool value) { put(static_cast<int8_t>(value)); }
  void put(Error value) { put(std::to_underlying(value)); }
  void put(Timeout value) { put(value.count()); }
  void put(Timestamp value) { put(int64_t{value.time_since_epoch().count()}); }
  void put(const Uuid& value) { raw({value.bytes.data(), value.bytes.size()}); }

  template <class Fixed>
  void length(int64_t size) {
    format_.flexible ? varint(size + 1) : put(static_cast<Fixed>(size));
  }

  void put(std::string_view value) {
    invariant(value.size() <= max_string_size, "a string fits the wire");
    length<int16_t>(std::ssize(value));
    raw(value);
  }
  void put(const std::string& value) { put(std::string_view(value)); }
  void put(const Bytes& value) { put(BytesView{value.data}); }
  void put(BytesView value) {
    length<int32_t>(std::ssize(value.data));
    raw(value.data);
  }
  template <class Kind>
  void put(const Id<Kind>& value) {
    put(value.text);
  }
  template <class T>
  void put(const std::vector<T>& array) {
    length<int32_t>(std::ssize(array));
    for (const T& element : array) put(element);
  }

  template <class T>
  void put(const std::optional<T>& value) {
    if constexpr (Sized<T>) {
      if (!value) length<FixedLength<T>>(null);
    } else {
      put(value ? int8_t{1} : int8_t{null});
    }
    if (value) put(*value);
  }

  template <Described T>
  void put(const T& message) {
    T::fields(*this, message);
    if constexpr (requires { message.rest; }) {
      raw(message.rest);
    } else if (format_.flexible) {
      put_tags(message);
    }
  }

  template <class T>
  void put_tags(const T& message) {
    size_t count = 0;
    auto tally = [&](uint32_t, const auto& field) { count += field.has_value(); };
    auto write = [&](uint32_t tag, const auto& field) {
      if (!field) return;
      Buffer bytes;
      Writer(bytes, format_)(*field);
      put_tag(tag, bytes.view());
    };
    constexpr bool has_known = requires { T::tagged_fields(tally, message); };
    constexpr bool has_unknown = requires { message.tags; };

    if constexpr (has_known) T::tagged_fields(tally, message);
    if constexpr (has_unknown) count += message.tags.size();
    varint(count);
    if constexpr (has_known) T::tagged_fields(write, message);
    if constexpr (has_unknown) {
      for (const UnknownTag& one : message.tags) put_tag(one.tag, one.bytes);
    }
  }

  void put_tag(uint32_t tag, std::string_view bytes) {
    varint(tag);
    varint(bytes.size());
    raw(bytes);
  }

  Buffer& output_;
  Format format_;
};

// Bytes after the message's end are ignored, as Kafka ignores them.
template <class Message>
Message decode(std::string_view bytes, Format format) {
  Reader reader(bytes, format);
  if constexpr (requires { Message::replaces_bad_text; }) reader.replace_bad_text();
  return reader.read<Message>();
}

template <class Message>
std::string encode(const Message& message, Format format) {
  Buffer bytes;
  Writer(bytes, format)(message);
  return std::string(bytes.view());
}

}  // namespace dogear::protocol

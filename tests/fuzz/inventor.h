// Fills a message by walking its description, as Reader does, but from a fuzzer's choices. A few bytes of those can
// stand for the longest string, or for an array that repeats an element many thousands of times.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <array>

#include "protocol/text.h"
#include "protocol/wire.h"

namespace dogear::fuzz {

class Inventor {
 public:
  explicit Inventor(FuzzedDataProvider& choices) : choices_(choices) {}

  template <class T>
  T invent(protocol::Version version = 0) {
    version_ = version;
    T value{};
    fill(value);
    return value;
  }

  // The input runs out into zeros, so 0 should be the plainest choice.
  size_t below(size_t count) { return choices_.ConsumeIntegralInRange<size_t>(0, count - 1); }
  bool one_in(size_t count) { return below(count) == count - 1; }

  // For `fields`.
  protocol::Version version() const { return version_; }
  void operator()(auto& field, protocol::Versions present = {}) {
    if (present.has(version_)) fill(field);
  }
  void nullable(auto& field, protocol::Versions /*may_be_null*/) { fill(field); }
  void only(auto& array) { fill(array.emplace_back()); }

 private:
  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }

  // Text is read byte by byte, which is slow under sanitizers, so each of its bytes has a higher `cost`.
  std::string repeated(std::string_view unit, size_t bytes, size_t cost) {
    bytes = std::min(bytes, bytes_left_ / cost);
    bytes_left_ -= bytes * cost;
    std::string text(unit);
    while (text.size() < bytes) text += text;
    text.resize(bytes);
    return text;
  }

  template <std::integral T>
  void fill(T& value) {
    using Limits = std::numeric_limits<T>;
    value = one_in(8) ? pick<T>({static_cast<T>(-1), Limits::min(), Limits::max()}) : static_cast<T>(below(4));
  }
  void fill(Timeout& value) { value = Timeout{pick({10'000, 100'000, 0, -1})}; }
  void fill(Uuid& value) { value.bytes[0] = static_cast<char>(below(3)); }
  void fill(std::string& text) {
    const size_t size = one_in(4) ? pick<size_t>({0, 249, 4096, 10'922, 10'923, protocol::max_string_size}) : 2;
    const auto unit = pick<std::string_view>({"a", "b", "\"\n", "é", "\xFF"});
    text = repeated(unit, size, protocol::is_topic_name(unit) ? 5 : 200);
  }
  void fill(Bytes& bytes) {
    bytes.data = repeated("b", one_in(16) ? pick<size_t>({1 << 16, 1 << 20, 15 << 20, 17 << 20}) : below(4), 1);
  }
  template <class Kind>
  void fill(Id<Kind>& id) {
    fill(id.text);
  }
  template <class T>
  void fill(std::optional<T>& value) {
    if (below(2) == 1) fill(value.emplace());
  }
  template <protocol::Described T>
  void fill(T& message) {
    T::fields(*this, message);
  }

  template <class T>
  void fill(std::vector<T>& array) {
    array.resize(pick<size_t>({1, 1, 2, 3, 0}));
    const size_t bytes_before = bytes_left_;
    const size_t elements_before = elements_left_;
    for (T& element : array) fill(element);
    if (array.empty() || !one_in(12)) return;

    const size_t bytes = bytes_before - bytes_left_ + 1;
    const size_t elements = elements_before - elements_left_ + 1;
    const size_t copies = std::min(
        {pick<size_t>({30, 30, 30, 300, 300, 3000, 3000, 40'000}), bytes_left_ / bytes, elements_left_ / elements});
    bytes_left_ -= copies * bytes;
    elements_left_ -= copies * elements;
    const bool distinct = one_in(2);
    const T original = array.back();
    for (size_t copy = copies; copy > 0; --copy) {
      array.push_back(original);
      if (distinct) number(array.back(), static_cast<int32_t>(copy));
    }
  }

  template <class T>
  static void number(T& element, int32_t value) {
    if constexpr (std::same_as<T, int32_t>) element = value;
    if constexpr (std::same_as<T, std::string>) element.replace(0, 6, std::to_string(value));
    if constexpr (requires { element.name; }) number(element.name, value);
    if constexpr (requires { element.index; }) element.index = value;
    if constexpr (requires { element.commit_time_ms; }) element.commit_time_ms = value;
  }

  FuzzedDataProvider& choices_;
  protocol::Version version_ = 0;

  // For all the messages of one input. The first is the limit on one request.
  size_t bytes_left_ = size_t{100} << 20;
  size_t elements_left_ = 100'000;
};

}  // namespace dogear::fuzz

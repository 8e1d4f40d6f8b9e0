#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace dogear::storage::replicated {

// One partition's records in the encoding of changes, which is far smaller than a table of them.
class Image {
 public:
  Image() = default;
  explicit Image(std::string changes) : bytes_(std::move(changes)) {}

  void add(std::string_view changes) { bytes_ += changes; }

  // Leaves only the last value of each key. Throws protocol::Malformed.
  void fold();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Assigning an empty value would keep a string's memory.
template <class T>
void release(T& owner) {
  T empty;
  std::swap(owner, empty);
}

}  // namespace dogear::storage::replicated

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dogear::storage::replicated {

// Whole changes, back to back. They are never altered, so other threads can read them.
using Chunks = std::vector<std::shared_ptr<const std::string>>;

// Gives only the last value of each key. Throws protocol::Malformed.
std::string fold(const Chunks& changes);

// One partition's records in the encoding of changes, which is far smaller than a table of them. A position is a value
// that `size` once had.
class Image {
 public:
  Image() = default;
  explicit Image(std::string changes) { replace_start(0, std::move(changes)); }

  void add(std::string_view changes);
  void replace_start(size_t position, std::string changes);

  size_t size() const { return sealed_bytes_ + last_.size(); }
  Chunks from(size_t position) const;  // copies little
  std::string bytes() const;           // copies all

 private:
  Chunks sealed_;
  size_t sealed_bytes_ = 0;
  std::string last_;
};

// Assigning an empty value would keep a string's memory.
template <class T>
void release(T& owner) {
  T empty;
  std::swap(owner, empty);
}

}  // namespace dogear::storage::replicated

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

// An in-memory copy of one partition's records, from which snapshots are made. It keeps them as encoded changes, which
// take far less memory than a table would. A position is a value that `size` once had.
class Image {
 public:
  Image() = default;
  explicit Image(std::string changes) { replace_start(0, std::move(changes)); }

  void add(std::string_view changes);
  void replace_start(size_t position, std::string changes);  // puts `changes` in place of all before `position`

  size_t size() const { return sealed_bytes_ + last_.size(); }
  Chunks from(size_t position) const;  // shares most of the bytes
  std::string bytes() const;           // copies all

 private:
  Chunks sealed_;
  size_t sealed_bytes_ = 0;
  std::string last_;
};

// Empties `owner` and frees its memory. Assigning an empty value would keep a string's capacity.
template <class T>
void release(T& owner) {
  T empty;
  std::swap(owner, empty);
}

}  // namespace dogear::storage::replicated

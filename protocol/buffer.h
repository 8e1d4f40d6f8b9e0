#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace dogear::protocol {

// A contiguous queue of bytes: written at the back, consumed from the front. Growing invalidates views.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }

  std::string_view view() const { return {storage_.get() + begin_, size()}; }
  char* data() { return storage_.get() + begin_; }
  size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }

  // Room for at least `count` more bytes. What is written there is kept by `commit`.
  std::span<char> prepare(size_t count) {
    if (capacity_ - end_ < count) [[unlikely]]
      make_room(count);
    return {storage_.get() + end_, capacity_ - end_};
  }
  void commit(size_t count) { end_ += count; }

  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(prepare(bytes.size()).data(), bytes.data(), bytes.size());
    commit(bytes.size());
  }

  void consume(size_t count) {
    begin_ += count;
    if (empty()) clear();
  }
  void clear() { begin_ = end_ = 0; }

  // Frees the memory of an empty buffer that has grown past `keep`.
  void trim(size_t keep) {
    if (empty() && capacity_ > keep) *this = Buffer();
  }

  void swap(Buffer& other) noexcept {
    std::swap(storage_, other.storage_);
    std::swap(capacity_, other.capacity_);
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
  }

 private:
  using Storage = std::unique_ptr<char[]>;  // NOLINT(modernize-avoid-c-arrays): a vector would zero its bytes

  void make_room(size_t count);

  Storage storage_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace dogear::protocol

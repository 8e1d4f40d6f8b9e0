#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

namespace dogear {

// Keeps a few of a thread's coroutine frames for the next request. Most are too large for malloc's own cache.
class FramePool {
 public:
  static void* take(size_t size) {
    Shelf* shelf = shelf_for(size);
    if (shelf == nullptr) return ::operator new(size);
    return shelf->count > 0 ? shelf->frames[--shelf->count] : ::operator new(size / step * step + step);
  }

  static void give_back(void* frame, size_t size) {
    Shelf* shelf = shelf_for(size);
    if (shelf == nullptr || shelf->count == shelf->frames.size()) return ::operator delete(frame);
    shelf->frames[shelf->count++] = frame;
  }

 private:
  static constexpr size_t step = 64;

  struct Shelf {
    Shelf() = default;
    Shelf(Shelf&&) = delete;
    ~Shelf() {
      while (count > 0) ::operator delete(frames[--count]);
    }

    size_t count = 0;
    std::array<void*, 7> frames{};
  };

  static Shelf* shelf_for([[maybe_unused]] size_t size) {
#ifdef __has_feature
#if __has_feature(address_sanitizer)
    return nullptr;  // which would miss a use after a frame's end
#endif
#endif
    thread_local std::array<Shelf, 64> shelves;
    return size / step < shelves.size() ? &shelves[size / step] : nullptr;
  }
};

}  // namespace dogear

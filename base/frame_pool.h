#pragma once

#include <array>
#include <cstddef>
#include <new>

namespace dogear {

// Keeps a few of a thread's coroutine frames for the next request. Most are too large for malloc's own cache.
class FramePool {
 public:
  static void* take(size_t size) {
    FreeList* list = list_for(size);
    if (list == nullptr) return ::operator new(size);
    return list->count > 0 ? list->frames[--list->count] : ::operator new(size / step * step + step);
  }

  static void give_back(void* frame, size_t size) {
    FreeList* list = list_for(size);
    if (list == nullptr || list->count == list->frames.size()) return ::operator delete(frame);
    list->frames[list->count++] = frame;
  }

 private:
  static constexpr size_t step = 64;  // sizes are rounded up to a multiple of this, and each has its own list

  struct FreeList {
    FreeList() = default;
    FreeList(FreeList&&) = delete;
    ~FreeList() {
      while (count > 0) ::operator delete(frames[--count]);
    }

    size_t count = 0;
    std::array<void*, 7> frames{};
  };

  static FreeList* list_for([[maybe_unused]] size_t size) {
#ifdef __has_feature
#if __has_feature(address_sanitizer)
    return nullptr;  // or the sanitizer would miss the use of a freed frame
#endif
#endif
    thread_local std::array<FreeList, 64> lists;
    return size / step < lists.size() ? &lists[size / step] : nullptr;
  }
};

}  // namespace dogear

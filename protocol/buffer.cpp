#include "protocol/buffer.h"

#include <algorithm>

namespace dogear::protocol {

void Buffer::make_room(size_t count) {
  constexpr size_t smallest = 256;
  const size_t used = size();
  // Sliding only when at least as much was consumed as remains keeps the copying linear.
  if (used + count <= capacity_ && begin_ >= used) {
    std::memcpy(storage_.get(), data(), used);
  } else {
    capacity_ = std::max({used + count, 2 * used, smallest});
    Storage larger(new char[capacity_]);
    if (used > 0) std::memcpy(larger.get(), data(), used);
    storage_ = std::move(larger);
  }
  begin_ = 0;
  end_ = used;
}

}  // namespace dogear::protocol

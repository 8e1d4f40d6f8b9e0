#include "proxy/net/channel.h"

#include <algorithm>

#include "proxy/net/splice.h"

namespace dogear {
namespace {

constexpr size_t largest_read = size_t{64} << 10;
constexpr size_t kept_output = size_t{2} << 10;

// Below this, copying costs less than the extra system calls.
constexpr size_t smallest_splice = size_t{32} << 10;

}  // namespace

Channel::Channel(Socket socket, std::function<void()> on_broken)
    : stream_(std::move(socket)), writer_(keep_writing(std::move(on_broken))) {}

Task<> Channel::read_until(size_t count) {
  while (input_.size() < count) {
    input_.trim(2 * read_size_);
    const size_t wanted = std::max(read_size_, std::min(count - input_.size(), input_.size()));
    const size_t got = co_await stream_.read_some(input_.prepare(wanted).first(wanted));
    if (got == 0) throw EndOfStream();
    input_.commit(got);
    if (got >= read_size_) read_size_ = std::min(2 * read_size_, largest_read);
    if (got < read_size_ / 4) read_size_ = std::max(read_size_ / 2, smallest_read);
  }
}

Task<> Channel::write_until(size_t left) {
  flush();
  while (output_.size() > left) co_await output_written_.wait();
}

Task<> Channel::keep_writing(std::function<void()> on_broken) {
  try {
    while (true) {
      const size_t released = sendable();
      if (released == 0) {
        output_.trim(kept_output);
        co_await output_changed_.wait();
        continue;
      }
      const size_t count = stream_.write_some(output_.view().substr(0, released), only_start_of_frame_);
      output_.consume(count);
      written_ += count;
      output_written_.notify();
      if (count < released) co_await socket().writable();
    }
  } catch (const Disconnected&) {
    on_broken();
  }
}

void Channel::hold_until(uint64_t number) {
  if (holds_.empty() || holds_.back().until != number) holds_.push_back({written_ + output_.size(), number});
}

Task<> Channel::pass_to(Channel& other, size_t count) {
  const std::string_view buffered = input().substr(0, count);
  other.output_.append(buffered);
  consume(buffered.size());
  return buffered.size() == count ? Task<>{} : pass_rest_to(other, buffered.size(), count - buffered.size());
}

Task<> Channel::pass_rest_to(Channel& other, size_t passed, size_t count) {
  if (count < smallest_splice) {
    co_await fill(count);
    co_return co_await pass_to(other, count);
  }
  if (!stream_.encrypted() && !other.stream_.encrypted()) {
    read_size_ = smallest_read;  // the next frame is likely large too, and what is read of it gets copied
    other.only_start_of_frame_ = other.output_.size() == passed;
    co_await other.drain(0);
    other.only_start_of_frame_ = false;
    if (co_await splice(socket(), other.socket(), count)) co_return;
  }
  for (size_t step = 0; count > 0; count -= step) {
    co_await other.drain(largest_read);
    co_await fill(step = std::min(count, largest_read));
    co_await pass_to(other, step);
  }
}

}  // namespace dogear

#pragma once

#include <deque>

#include "protocol/buffer.h"
#include "proxy/net/stream.h"

namespace dogear {

// The peer has finished writing. What was sent to it may still be read.
class EndOfStream : public Disconnected {
 public:
  EndOfStream() : Disconnected("the connection was closed") {}
};

// A socket with a buffer each way. Small frames are read and written many at a time; an idle channel holds little.
class Channel {
 public:
  // `on_broken` is called when a write fails.
  Channel(Socket socket, std::function<void()> on_broken);
  Channel(Channel&&) = delete;

  Stream& stream() { return stream_; }
  Socket& socket() { return stream_.socket(); }

  // See Stream::replace_socket. The channel must have no unsent output, and its unread input is dropped.
  void replace_socket(Socket socket) {
    stream_.replace_socket(std::move(socket));
    input_.clear();
  }

  // Valid until the next `fill`.
  std::string_view input() const { return input_.view(); }
  void consume(size_t count) { input_.consume(count); }
  void add_input(std::string_view bytes) { input_.append(bytes); }  // before the first `fill`

  // Waits for `count` bytes of input. Memory grows with what arrives, not with what a frame claims.
  Task<> fill(size_t count) { return input_.size() >= count ? Task<>{} : read_until(count); }

  // Nothing is sent before `flush`.
  protocol::Buffer& output() { return output_; }
  void flush() { output_changed_.notify(); }
  size_t sendable() const { return holds_.empty() ? output_.size() : holds_.front().position - written_; }

  // Flushes, and waits until no more than `left` bytes of output are unsent. Writers call it between frames.
  Task<> drain(size_t left) { return output_.size() <= left ? Task<>{} : write_until(left); }

  // Keeps back all that is appended from now on, until this hold and those before it are released. The number means
  // nothing here: the relay stores the log sequence that a reply waits for.
  void hold_until(uint64_t number);
  uint64_t first_hold() const { return holds_.front().until; }
  void release_first_hold() { holds_.pop_front(); }
  size_t holds() const { return holds_.size(); }

  // Passes the next `count` bytes of input to `other`, unread. Nothing else may write to `other` meanwhile.
  Task<> pass_to(Channel& other, size_t count);

 private:
  static constexpr size_t smallest_read = size_t{2} << 10;

  struct Hold {
    uint64_t position = 0;  // counted from the first byte that the channel ever sent
    uint64_t until = 0;
  };

  Task<> read_until(size_t count);
  Task<> write_until(size_t left);
  Task<> keep_writing(std::function<void()> on_broken);
  Task<> pass_rest_to(Channel& other, size_t passed, size_t count);

  Stream stream_;
  protocol::Buffer input_;
  protocol::Buffer output_;
  size_t read_size_ = smallest_read;
  uint64_t written_ = 0;
  bool only_start_of_frame_ = false;  // the rest follows by splice, so the output is sent with MSG_MORE
  std::deque<Hold> holds_;
  Signal output_changed_;
  Signal output_written_;
  Task<> writer_;
};

}  // namespace dogear

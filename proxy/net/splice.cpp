#include "proxy/net/splice.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <vector>

#include "proxy/net/descriptors.h"
#include "proxy/net/owned_descriptor.h"

namespace dogear {
namespace {

constexpr size_t pipe_size = size_t{512} << 10;
constexpr size_t spare_pipes_per_thread = 16;

// After this much, a transfer yields to the thread's other connections.
constexpr size_t bytes_between_yields = size_t{2} << 20;

class Pipe {
 public:
  explicit Pipe(Descriptors descriptors) : descriptors_(std::move(descriptors)) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0)
      throw std::system_error(errno, std::generic_category(), "pipe");
    read_end_ = OwnedDescriptor(ends[0]);
    write_end_ = OwnedDescriptor(ends[1]);
    fcntl(ends[0], F_SETPIPE_SZ, pipe_size);  // past the user's quota it stays smaller, which is only slower
  }

  int read_end() const { return read_end_.get(); }
  int write_end() const { return write_end_.get(); }

 private:
  Descriptors descriptors_;
  OwnedDescriptor read_end_;
  OwnedDescriptor write_end_;
};

// Only empty pipes come back here, so an idle connection holds none.
thread_local std::vector<std::unique_ptr<Pipe>> spare_pipes;

// 0 means that it would have to wait. With `more`, a socket sends only full packets.
size_t move_some(int from, int to, size_t count, bool more = false) {
  const unsigned flags = SPLICE_F_MOVE | SPLICE_F_NONBLOCK | (more ? SPLICE_F_MORE : 0);
  const ssize_t moved = ::splice(from, nullptr, to, nullptr, count, flags);
  if (moved > 0) return moved;
  if (moved == 0) throw Disconnected("the connection ended inside a frame");
  if (errno == EAGAIN || errno == EINTR) return 0;
  throw Disconnected(std::generic_category().message(errno));
}

// Sets SO_RCVLOWAT until it is destroyed, so that the socket becomes readable only when it can fill a whole pipe.
class LowWater {
 public:
  explicit LowWater(const Socket& socket) : socket_(socket) {}
  LowWater(const LowWater&) = delete;
  ~LowWater() { set(1); }

  void set(size_t bytes) {
    const auto wanted = static_cast<int>(bytes);
    if (std::exchange(bytes_, wanted) != wanted)
      setsockopt(socket_.descriptor(), SOL_SOCKET, SO_RCVLOWAT, &wanted, sizeof wanted);
  }

 private:
  const Socket& socket_;
  int bytes_ = 1;
};

}  // namespace

Task<bool> splice(Socket& from, Socket& to, size_t count) {
  if (spare_pipes.empty()) {
    std::optional<Descriptors> descriptors = Descriptors::take(2);
    if (!descriptors) co_return false;
    spare_pipes.push_back(std::make_unique<Pipe>(std::move(*descriptors)));
  }
  std::unique_ptr<Pipe> pipe = std::move(spare_pipes.back());
  spare_pipes.pop_back();

  LowWater low_water(from);
  for (size_t since_yield = 0; count > 0;) {
    size_t in_pipe = since_yield < bytes_between_yields ? move_some(from.descriptor(), pipe->write_end(), count) : 0;
    if (in_pipe == 0) {
      since_yield = 0;
      low_water.set(std::min(count, pipe_size));
      co_await from.readable();
    }
    count -= in_pipe;
    since_yield += in_pipe;
    while (in_pipe > 0) {
      const size_t moved = move_some(pipe->read_end(), to.descriptor(), in_pipe, count > 0);
      if (moved == 0) co_await to.writable();
      in_pipe -= moved;
    }
  }
  if (spare_pipes.size() < spare_pipes_per_thread) spare_pipes.push_back(std::move(pipe));
  co_return true;
}

}  // namespace dogear

#include "proxy/server/hand_over.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <fstream>
#include <span>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <spdlog/spdlog.h>

#include "protocol/wire.h"
#include "proxy/server/logging.h"

namespace dogear::server {
namespace {

constexpr const char* hand_over_variable = "DOGEAR_HAND_OVER";  // the descriptor's number, after exec
constexpr const char* stored_name = "dogear-sockets";           // in systemd's store
constexpr size_t descriptors_per_message = 253;                 // Linux's limit
constexpr protocol::Format manifest_format{.version = 0, .flexible = true};

// The queue's first descriptor is a file with this in it, and the sockets follow in its order. Other releases read it,
// so anything new must be a tagged field.
struct SocketManifest {
  struct Port {
    std::string host;
    int32_t port = 0;

    static void fields(auto& wire, auto& self) {
      wire(self.host);
      wire(self.port);
    }
  };

  struct Connection {
    BrokerId broker = -1;
    bool can_resume = false;
    std::string host;
    Bytes unread;

    static void fields(auto& wire, auto& self) {
      wire(self.broker);
      wire(self.can_resume);
      wire(self.host);
      wire(self.unread);
    }
  };

  std::vector<Port> ports;
  std::vector<Connection> connections;

  static void fields(auto& wire, auto& self) {
    wire(self.ports);
    wire(self.connections);
  }
};

struct alignas(cmsghdr) DescriptorSpace {
  std::array<char, CMSG_SPACE(descriptors_per_message * sizeof(int))> bytes{};
};

void check_call(bool succeeded, const std::string& action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), action);
}

std::string variable_text(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing changes the environment
  return value == nullptr ? "" : value;
}

bool send_with_descriptors(int socket, std::string text, std::span<const int> descriptors, int flags) {
  iovec part{text.data(), text.size()};
  DescriptorSpace space;
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  if (!descriptors.empty()) {
    message.msg_control = space.bytes.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(socket, &message, flags | MSG_NOSIGNAL) >= 0;
}

std::vector<OwnedDescriptor> receive_descriptors(int queue) {
  std::vector<OwnedDescriptor> received;
  while (true) {
    char byte = 0;
    iovec part{&byte, 1};
    DescriptorSpace space;
    msghdr message{
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = space.bytes.data(), .msg_controllen = space.bytes.size()};
    if (recvmsg(queue, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) return received;
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return received;
    std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
    for (const int number : numbers) received.emplace_back(number);
    if ((message.msg_flags & MSG_CTRUNC) != 0) return received;  // later ones would not be in their places
  }
}

OwnedDescriptor enqueue_sockets(const relay::KeptSockets& sockets) {
  const OwnedDescriptor file(memfd_create("manifest", MFD_CLOEXEC));
  check_call(file.get() >= 0, "memfd_create");
  SocketManifest manifest;
  std::vector<int> descriptors{file.get()};
  for (const auto& [socket, endpoint] : sockets.ports) {
    manifest.ports.push_back({endpoint.host, endpoint.port});
    descriptors.push_back(socket.get());
  }
  for (const relay::KeptConnection& one : sockets.connections) {
    manifest.connections.push_back({one.broker, one.can_resume, one.host, {one.unread}});
    descriptors.push_back(one.socket.get());
  }
  const std::string bytes = protocol::encode(manifest, manifest_format);
  check_call(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "write");

  std::array<int, 2> ends{};
  check_call(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
  const OwnedDescriptor sender(ends[0]);
  OwnedDescriptor queue(ends[1]);
  for (std::span<const int> rest = descriptors; !rest.empty();) {
    const size_t count = std::min(rest.size(), descriptors_per_message);
    if (!send_with_descriptors(sender.get(), "+", rest.first(count), MSG_DONTWAIT)) {
      spdlog::warn("closing {} sockets that cannot be kept open: {}", rest.size(),
                   std::generic_category().message(errno));
      break;
    }
    rest = rest.subspan(count);
  }
  return queue;
}

relay::KeptSockets dequeue_sockets(const OwnedDescriptor& queue) {
  std::vector<OwnedDescriptor> received = receive_descriptors(queue.get());
  if (received.empty()) return {};
  const int file = received.front().get();
  std::string bytes(std::max<off_t>(lseek(file, 0, SEEK_END), 0), '\0');
  check_call(pread(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes), "read");
  auto manifest = protocol::decode<SocketManifest>(bytes, manifest_format);

  relay::KeptSockets sockets;
  auto next = received.begin() + 1;
  for (auto& [host, port] : manifest.ports) {
    if (next != received.end())
      sockets.ports.push_back({std::move(*next++), {std::move(host), static_cast<uint16_t>(port)}});
  }
  for (auto& [broker, can_resume, host, unread] : manifest.connections) {
    if (next != received.end())
      sockets.connections.push_back({std::move(*next++), broker, can_resume, std::move(host), std::move(unread.data)});
  }
  return sockets;
}

// As sd_notify(3) describes it. libsystemd cannot be had for the static binary.
void notify_systemd(std::string text, std::span<const int> descriptors = {}) {
  std::string path = variable_text("NOTIFY_SOCKET");
  if (path.starts_with('@')) path.front() = '\0';
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto size =
      static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.copy(address.sun_path, sizeof address.sun_path));
  const OwnedDescriptor link(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  check_call(link && connect(link.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 &&
                 send_with_descriptors(link.get(), std::move(text), descriptors, 0),
             "cannot reach systemd");
}

// As sd_listen_fds(3) describes it.
OwnedDescriptor find_in_systemds_store() {
  constexpr int first_descriptor = 3;
  if (variable_text("LISTEN_PID") != fmt::to_string(getpid())) return {};
  const std::vector<std::string> names = absl::StrSplit(variable_text("LISTEN_FDNAMES"), ':');
  const auto found = std::ranges::find(names, stored_name);
  return OwnedDescriptor(found == names.end() ? -1 : first_descriptor + static_cast<int>(found - names.begin()));
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

}  // namespace

relay::KeptSockets take_over_sockets() {
  relay::KeptSockets sockets;
  try {
    if (int number = 0; absl::SimpleAtoi(variable_text(hand_over_variable), &number) && number > STDERR_FILENO) {
      sockets = dequeue_sockets(OwnedDescriptor(number));
    } else if (const OwnedDescriptor queue = find_in_systemds_store()) {
      sockets = dequeue_sockets(queue);
      notify_systemd(fmt::format("FDSTOREREMOVE=1\nFDNAME={}", stored_name));
    }
  } catch (const std::runtime_error& error) {
    spdlog::warn("while taking over the sockets of the last run: {}", error.what());
  }
  if (!sockets.ports.empty())
    spdlog::info("took over {} ports and {} connections", sockets.ports.size(), sockets.connections.size());
  return sockets;
}

bool runs_under_systemd() { return !variable_text("NOTIFY_SOCKET").empty(); }

void leave_with_systemd(const relay::KeptSockets& sockets) try {
  const OwnedDescriptor queue = enqueue_sockets(sockets);
  // Without FDPOLL=0, systemd would drop a socket whose other end is closed.
  notify_systemd(fmt::format("FDSTORE=1\nFDNAME={}\nFDPOLL=0", stored_name), std::array{queue.get()});
} catch (const std::runtime_error& error) {
  spdlog::warn("cannot keep the sockets open: {}", error.what());
}

std::string own_binary() {
  return reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
}

void restart_in_place(relay::KeptSockets sockets) {
  std::vector<std::string> arguments;
  std::ifstream command_line("/proc/self/cmdline");
  for (std::string word; std::getline(command_line, word, '\0');) arguments.push_back(word);
  check_call(!arguments.empty(), "cannot read /proc/self/cmdline");

  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view one = *each;
    if (!one.starts_with("LISTEN_") && !one.starts_with(hand_over_variable)) variables.emplace_back(one);
  }
  OwnedDescriptor queue;
  try {
    queue = enqueue_sockets(sockets);
    check_call(fcntl(queue.get(), F_SETFD, 0) == 0, "fcntl");
    variables.push_back(fmt::format("{}={}", hand_over_variable, queue.get()));
  } catch (const std::runtime_error& error) {
    spdlog::warn("cannot keep the sockets open: {}", error.what());
  }
  sockets = {};  // copies that outlived exec would keep them open for good

  const std::string binary = own_binary();
  finish_logging();
  execve(binary.c_str(), pointers_to(arguments).data(), pointers_to(variables).data());
  throw std::system_error(errno, std::generic_category(), "cannot start " + binary);
}

}  // namespace dogear::server

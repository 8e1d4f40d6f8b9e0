#include "proxy/net/proxy_header.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>

#include <absl/strings/str_split.h>

#include "protocol/wire.h"

namespace dogear {

using namespace std::string_view_literals;

namespace {

constexpr auto binary_signature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr auto text_signature = "PROXY "sv;
constexpr size_t longest_line = 107;

[[noreturn]] void refuse() {
  throw std::runtime_error("it does not begin with the PROXY header that --proxy-protocol requires");
}

Task<> read_more(Socket& socket, std::string& bytes, size_t count) {
  size_t have = bytes.size();
  bytes.resize(have + count);
  while (have < bytes.size()) {
    const size_t got = co_await socket.read_some(std::span(bytes).subspan(have));
    if (got == 0) throw Disconnected("the connection was closed");
    have += got;
  }
}

std::optional<std::string> host_in_line(const std::string& line) {
  const std::vector<std::string> words = absl::StrSplit(line.substr(0, line.size() - 2), ' ');
  if (words[1] == "UNKNOWN") return std::nullopt;
  if (words.size() != 6 || (words[1] != "TCP4" && words[1] != "TCP6")) refuse();
  std::string address(words[1] == "TCP4" ? sizeof(in_addr) : sizeof(in6_addr), '\0');
  if (inet_pton(words[1] == "TCP4" ? AF_INET : AF_INET6, words[2].c_str(), address.data()) != 1) refuse();
  return java_host(address);
}

}  // namespace

Task<bool> begins_with_proxy_header(Socket& socket, Loop& loop) {
  std::array<char, 3> start{};
  for (bool has_waited = false;; has_waited = true) {
    const ssize_t count = recv(socket.descriptor(), start.data(), start.size(), MSG_PEEK | MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) co_return false;
    const std::string_view seen(start.data(), std::max<ssize_t>(count, 0));
    if (!binary_signature.starts_with(seen) && !text_signature.starts_with(seen)) co_return false;
    if (seen.size() == start.size()) co_return true;
    // Once some bytes have come, the socket stays readable, so the rest has to be polled for.
    co_await (has_waited ? loop.sleep(std::chrono::milliseconds{10}) : socket.readable());
  }
}

Task<std::optional<std::string>> read_proxy_header(Socket& socket) {
  std::string header;
  co_await read_more(socket, header, text_signature.size());
  if (header == text_signature) {
    while (!header.ends_with("\r\n")) {
      if (header.size() == longest_line) refuse();
      co_await read_more(socket, header, 1);
    }
    co_return host_in_line(header);
  }

  if (!binary_signature.starts_with(header)) refuse();
  co_await read_more(socket, header, binary_signature.size() + 4 - header.size());
  protocol::Reader reader(header);
  if (reader.take(binary_signature.size()) != binary_signature) refuse();
  const auto command = reader.read<uint8_t>();
  const auto family = reader.read<uint8_t>() >> 4;
  std::string addresses;
  co_await read_more(socket, addresses, reader.read<uint16_t>());

  constexpr uint8_t health_check = 0x20;
  constexpr uint8_t proxied = 0x21;
  if (command != health_check && command != proxied) refuse();
  const size_t size = family == 1 ? sizeof(in_addr) : family == 2 ? sizeof(in6_addr) : 0;
  if (command == health_check || size == 0) co_return std::nullopt;
  if (addresses.size() < 2 * size) refuse();
  co_return java_host(std::string_view(addresses).substr(0, size));
}

}  // namespace dogear

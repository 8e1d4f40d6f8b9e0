// Repeats one request on each connection for a fixed time, and checks every reply. load.py drives it.
//
// Usage: bench_load DEPTH SECONDS < plan. For each connection the plan holds four length-prefixed blobs: an IPv4
// address and port, the request's frame, the expected reply's, and the positions (int32) of int64 fields that count up.
#include <arpa/inet.h>
#include <endian.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <deque>
#include <iostream>
#include <string>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

struct Connection {
  int socket = -1;
  std::string address;
  std::string request;
  std::string reply;
  std::string counters;
  std::deque<Clock::time_point> sent_at;
  uint64_t sent = 0;
  size_t matched = 0;  // bytes of the current reply seen so far
};

bool read_blob(std::string& blob) {
  uint32_t size = 0;
  if (!std::cin.read(reinterpret_cast<char*>(&size), sizeof size)) return false;
  blob.resize(size);
  return static_cast<bool>(std::cin.read(blob.data(), size));
}

std::deque<Connection> connect_all(int poller) {
  std::deque<Connection> connections;
  for (Connection one;
       read_blob(one.address) && read_blob(one.request) && read_blob(one.reply) && read_blob(one.counters);) {
    const size_t colon = one.address.find(':');
    const auto port = static_cast<uint16_t>(std::stoi(one.address.substr(colon + 1)));
    const sockaddr_in server{AF_INET, htons(port), {inet_addr(one.address.substr(0, colon).c_str())}, {}};
    const int on = 1;
    one.socket = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(one.socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(one.socket, reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0)
      throw std::runtime_error("cannot connect to " + one.address);
    epoll_event event{EPOLLIN, {.ptr = &connections.emplace_back(one)}};
    epoll_ctl(poller, EPOLL_CTL_ADD, one.socket, &event);
  }
  if (connections.empty()) throw std::runtime_error("the plan is empty");
  return connections;
}

void send_more(Connection& one, size_t depth) {
  std::string out;
  while (one.sent_at.size() < depth) {
    const uint64_t count = htobe64(++one.sent);
    for (size_t i = 0; i < one.counters.size(); i += sizeof(int32_t)) {
      int32_t position = 0;
      std::memcpy(&position, &one.counters[i], sizeof position);
      std::memcpy(&one.request[position], &count, sizeof count);
    }
    out += one.request;
    one.sent_at.push_back(Clock::now());
  }
  if (!out.empty() && write(one.socket, out.data(), out.size()) != std::ssize(out))
    throw std::runtime_error("a write was short");
}

void receive(Connection& one, std::vector<double>& micros) {
  static std::array<char, 1 << 18> buffer;
  const ssize_t got = read(one.socket, buffer.data(), buffer.size());
  if (got <= 0) throw std::runtime_error("the server closed a connection");
  for (size_t at = 0; at < static_cast<size_t>(got);) {
    const size_t part = std::min(got - at, one.reply.size() - one.matched);
    if (one.sent_at.empty() || std::memcmp(&buffer[at], &one.reply[one.matched], part) != 0)
      throw std::runtime_error("a reply is not the expected one");
    at += part;
    one.matched += part;
    if (one.matched < one.reply.size()) continue;
    one.matched = 0;
    micros.push_back(std::chrono::duration<double, std::micro>(Clock::now() - one.sent_at.front()).count());
    one.sent_at.pop_front();
  }
}

void run(size_t depth, std::chrono::duration<double> time) {
  const int poller = epoll_create1(0);
  std::deque<Connection> connections = connect_all(poller);
  const auto start = Clock::now();
  std::vector<double> micros;
  for (Connection& one : connections) send_more(one, depth);
  for (size_t busy = connections.size(); busy > 0;) {
    std::array<epoll_event, 256> events;
    const int ready = epoll_wait(poller, events.data(), events.size(), 30'000);
    if (ready <= 0) throw std::runtime_error("no reply came in 30 s");
    for (int i = 0; i < ready; ++i) {
      auto& one = *static_cast<Connection*>(events[i].data.ptr);
      receive(one, micros);
      if (Clock::now() < start + time) send_more(one, depth);
      busy -= one.sent_at.empty();
    }
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  std::ranges::sort(micros);
  std::cout << micros.size() << ' ' << seconds << ' ' << micros[micros.size() / 2] << ' '
            << micros[micros.size() * 99 / 100] << ' ' << connections.front().sent << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("usage: bench_load DEPTH SECONDS < plan");
    run(std::stoul(argv[1]), std::chrono::duration<double>(std::stod(argv[2])));
  } catch (const std::exception& error) {
    std::cerr << "bench_load: " << error.what() << '\n';
    return 1;
  }
}

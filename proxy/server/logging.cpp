#include "proxy/server/logging.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include <boost/json/serialize.hpp>
#include <spdlog/async.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "protocol/text.h"

namespace dogear::server {
namespace {

class JsonMessage : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& entry, const std::tm&, spdlog::memory_buf_t& line) override {
    const std::string text = protocol::valid_utf8({entry.payload.data(), entry.payload.size()});
    line.append(boost::json::serialize(boost::json::string_view(text)));
  }

  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<JsonMessage>(); }
};

std::unique_ptr<spdlog::formatter> formatter_for(const std::string& format) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<JsonMessage>('j').set_pattern(
      format == "json" ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%j})"
                       : "%Y-%m-%dT%H:%M:%S.%eZ %l %v");
  return formatter;
}

constexpr size_t max_queued_lines = 8192;
constexpr size_t max_queued_bytes = size_t{16} << 20;
constexpr int last_lines_ms = 2000;

// Lines that have been logged, and those of them that are dealt with. A signal handler reads these.
std::atomic<size_t> lines_queued = 0;
std::atomic<size_t> lines_written = 0;

std::atomic<size_t> lines_dropped = 0;  // and not yet reported
std::atomic<size_t> bytes_queued = 0;

bool stderr_has_room(int wait_ms) {
  pollfd wanted{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  return poll(&wanted, 1, wait_ms) != 0;
}

// Writes the lines from the queue. It avoids stdio, whose lock a stalled write would hold, blocking the exit.
class QueueWriter : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& entry) override {
    write_line(entry);
    bytes_queued -= entry.payload.size();
    // The dropped lines came after those in the queue, so they are reported once those are written.
    if (lines_written + 1 >= lines_queued || ++since_report_ >= max_queued_lines) report_drops();
    ++lines_written;
  }

  void flush_() override {}

  void report_drops() {
    since_report_ = 0;
    if (const size_t count = lines_dropped.exchange(0); count > 0) {
      const std::string text = fmt::format("dropped {} lines of the log, as standard error did not keep up", count);
      write_line({"", spdlog::level::warn, text});
    }
  }

  void write_line(const spdlog::details::log_msg& entry) {
    spdlog::memory_buf_t line;
    formatter_->format(entry, line);
    for (std::string_view rest(line.data(), line.size()); !rest.empty();) {
      const ssize_t count = write(STDERR_FILENO, rest.data(), rest.size());
      if (count < 0 && errno != EAGAIN && errno != EINTR) return;
      count < 0 ? void(stderr_has_room(-1)) : rest.remove_prefix(count);
    }
  }

  size_t since_report_ = 0;
};

// Puts lines into the queue, or drops them if it is full. spdlog's own bound counts only lines, and one can be 100 KB.
class QueueFeeder : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit QueueFeeder(std::shared_ptr<spdlog::logger> queue) : queue_(std::move(queue)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& entry) override {
    if (lines_queued - lines_written >= max_queued_lines || bytes_queued >= max_queued_bytes) {
      ++lines_dropped;
      return;
    }
    ++lines_queued;
    bytes_queued += entry.payload.size();
    queue_->log(entry.time, entry.source, entry.level, entry.payload);
  }

  void flush_() override {}

  std::shared_ptr<spdlog::logger> queue_;
};

// The main thread waits for the process's signals, so the writer must not take them.
std::shared_ptr<spdlog::details::thread_pool> start_writer() {
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  auto pool = std::make_shared<spdlog::details::thread_pool>(max_queued_lines, 1,
                                                             [] { pthread_setname_np(pthread_self(), "logger"); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return pool;
}

void finish_logging_and_abort(int signal) {
  finish_logging();
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

}  // namespace

void set_up_logging(const std::string& level, const std::string& format) {
  auto logger = std::make_shared<spdlog::logger>(format, std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(formatter_for(format));
  logger->set_level(spdlog::level::from_str(level));
  spdlog::set_default_logger(std::move(logger));
}

void log_in_background() {
  // Never destroyed, since that would wait for a thread that may be stalled.
  static const auto& writer = *new std::shared_ptr(start_writer());
  const std::shared_ptr<spdlog::logger> logger = spdlog::default_logger();
  auto queue = std::make_shared<spdlog::async_logger>(logger->name(), std::make_shared<QueueWriter>(), writer,
                                                      spdlog::async_overflow_policy::overrun_oldest);
  queue->set_formatter(formatter_for(logger->name()));
  queue->set_level(spdlog::level::trace);
  logger->sinks() = {std::make_shared<QueueFeeder>(std::move(queue))};
  struct sigaction action{};
  action.sa_handler = finish_logging_and_abort;
  sigaction(SIGABRT, &action, nullptr);
}

void finish_logging() {
  const size_t last = lines_queued;
  for (int waited_ms = 0; lines_written < last && waited_ms < last_lines_ms; ++waited_ms) poll(nullptr, 0, 1);
}

void report_failure(std::string cause) {
  finish_logging();
  if (spdlog::default_logger()->name() == "json") return spdlog::error("{}", cause);
  std::ranges::replace(cause, '\n', ' ');
  if (lines_queued == 0 || stderr_has_room(last_lines_ms)) fmt::print(stderr, "dogear: {}\n", cause);
}

}  // namespace dogear::server

#include "tests/simulation/world/script.h"

#include <fmt/core.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/spdlog.h>

#include "tests/simulation/world/network.h"

namespace dogear::simulation {

using namespace std::chrono_literals;

namespace {

constexpr auto time_to_settle = 120s;

// Begins each line of the trace with the simulated time and process.
class TimeAndProcess final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& /*message*/, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const Scheduler& scheduler = Scheduler::current();
    fmt::format_to(std::back_inserter(line), "{:9.4f} {:8}",
                   std::chrono::duration<double>(scheduler.now() - Instant{1h}).count(),
                   scheduler.running != nullptr ? scheduler.running->process.name : "");
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<TimeAndProcess>(); }
};

void set_up_trace() {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<TimeAndProcess>('*').set_pattern("%* %v");
  spdlog::set_formatter(std::move(formatter));
  const bool wanted = std::getenv("DOGEAR_TRACE") != nullptr;  // NOLINT(concurrency-mt-unsafe): there is one thread
  spdlog::set_level(wanted ? spdlog::level::debug : spdlog::level::off);
}

}  // namespace

void run_script(Run& run, const std::function<void(Process&)>& script) {
  Scheduler scheduler(run);
  const Network network;
  set_up_trace();
  Process outside("world");
  scheduler.finish(*Fiber::start(outside, [&] { script(outside); }));
}

void eventually(const std::function<bool()>& holds, const std::string& otherwise) {
  Process& process = Process::current();
  for (const Instant deadline = process.now() + time_to_settle; !holds(); process.sleep_for(1s)) {
    if (process.now() > deadline) throw Violation("long after the last fault, " + otherwise);
  }
}

Task<> watch(Task<> client) {
  try {
    co_await client;
  } catch (const std::exception& error) {
    Scheduler::current().run.fail(error.what());
  }
}

void ClientThread::add(Task<> client) { tasks_.push_back(watch(std::move(client))); }

void ClientThread::stop() {
  loop_.stop();
  fiber_->join();
  tasks_.clear();
}

std::optional<std::map<OffsetChecker::Key, int64_t>> fetch_now(Clients& clients, const Application& application) {
  ClientLine line(clients.loop, clients.instances);
  auto fetching = fetch_values(clients, line, application.keys());
  while (!fetching.done()) Process::current().sleep_for(10ms);
  auto values = fetching.await_resume();
  return values.size() == application.keys().size() ? std::optional{std::move(values)} : std::nullopt;
}

bool cluster_agrees(Clients& clients, const Application& application) {
  const auto values = fetch_now(clients, application);
  return values && std::ranges::all_of(*values, [&](const auto& one) {
           return clients.cluster.committed(application.id, one.first.partition) == one.second;
         });
}

}  // namespace dogear::simulation

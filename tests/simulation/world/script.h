// What the scripts of a simulated world share.
#pragma once

#include "tests/simulation/world/client.h"

namespace dogear::simulation {

// Runs `script` in a fiber of a process outside dogear and the cluster. With DOGEAR_TRACE set it prints all that
// happens.
void run_script(Run& run, const std::function<void(Process&)>& script);

// Throws a Violation if it does not come to hold.
void eventually(const std::function<bool()>& holds, const std::string& otherwise);

// A client's exception fails the run.
Task<> watch(Task<> client);

// Runs a script's clients on their loop, and watches them.
class ClientThread {
 public:
  ClientThread(Process& process, Loop& loop) : loop_(loop), fiber_(Fiber::start(process, [&loop] { loop.run(); })) {}

  void add(Task<> client);
  void stop();

 private:
  Loop& loop_;
  std::shared_ptr<Fiber> fiber_;
  std::vector<Task<>> tasks_;
};

// What a client of dogear gets, if it gets all.
std::optional<std::map<OffsetChecker::Key, int64_t>> fetch_now(Clients& clients, const Application& application);
// Whether the cluster itself has the same.
bool cluster_agrees(Clients& clients, const Application& application);

}  // namespace dogear::simulation

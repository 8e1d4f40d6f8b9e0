// What a run finds.
#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace dogear::verify {

enum class Promise {
  nothing_lost,
  commits_within_log,
  commits_go_forwards,
  commits_reach_end,
  nothing_twice,
  lives,
  makes_progress
};

// How far a run had got.
struct Moment {
  size_t step = 0;
  size_t events = 0;
};

struct Place {
  int32_t partition = 0;
  int64_t offset = 0;
  std::optional<size_t> input;  // the number of the record there
};

// Ends a run. Any other exception ends it without a verdict on the service.
struct Broken : std::runtime_error {
  Broken(Promise which, const std::string& what, std::optional<Place> where = {}, std::optional<Moment> when = {})
      : runtime_error(what), promise(which), place(where), moment(when) {}

  Promise promise;
  std::optional<Place> place;
  std::optional<Moment> moment;  // of its cause, if that was earlier
};

struct Event {
  std::chrono::milliseconds time{};  // since the run began
  std::string text;
  std::optional<int32_t> partition;  // if it concerns only one
};

struct StepResult {
  enum class State { survived, broken, undecided, not_run };

  std::string name;
  std::string fault;  // in words
  State state = State::not_run;
  std::chrono::milliseconds time{};
};

struct Verdict {
  enum class Outcome { passed, failed, cannot_tell };  // in the order of the exit statuses

  Outcome outcome = Outcome::cannot_tell;
  uint64_t seed = 0;
  std::vector<StepResult> steps;
  size_t inputs = 0;
  std::chrono::milliseconds time{};
  std::vector<std::string> not_judged;

  // Unless it has passed.
  std::string what;
  std::optional<Promise> promise;
  std::optional<Place> place;
  std::optional<std::string> key;
  std::string cause;
  std::vector<Event> events;
  std::vector<std::string> last_output;  // of a copy that has ended or hangs
  std::string log_folder;
};

}  // namespace dogear::verify

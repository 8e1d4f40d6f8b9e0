// A model of everything around the rules: the broker, two transactional producers, a plain committer, a reader, the
// timer, the mirror, and the network between them. Each step is one event, and any step that is possible may be next.
//
// It takes three things on trust: a producer that is told it is fenced aborts; a mirror's write that got no answer
// lands, if ever, while dogear waits for it; and nothing is answered before it is durable, so that a crash which loses
// a step is a crash before that step.
#pragma once

#include <cstdint>
#include <string>

namespace dogear::testing {

// Ways of driving the rules wrongly, to show that the search would notice.
enum class Mistake { none, no_second_member_check, mark_before_success };

// How often each thing may happen in one history. Reads, the timer and the mirror's passes have no limit.
struct Bounds {
  uint16_t producers = 2;
  int stagings = 0;  // of an offset in a transaction
  int plain_commits = 0;
  int rebalances = 0;
  int crashes = 0;
  int lost_answers = 0;      // a connection breaks, and its request may still arrive
  bool loose_reads = false;  // without require_stable, besides those with it
  bool timer = false;
  bool mirror = false;
  bool protocol_v1 = false;  // a delayed request may join its producer's next transaction
  Mistake mistake = Mistake::none;
};

struct Verdict {
  size_t states = 0;
  size_t reads_of_transactions = 0;  // stable reads that gave an offset from a transaction
  std::string violation;             // empty if there is none
  std::string history;               // the steps that lead to it
};

// Every history within the bounds, shortest first.
Verdict explore(const Bounds& bounds);

// That many random histories of that many steps.
Verdict wander(const Bounds& bounds, uint32_t seed, int histories, int steps);

}  // namespace dogear::testing

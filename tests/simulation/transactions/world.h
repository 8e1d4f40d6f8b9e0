// The state of the model. It is small and flat, since a search copies and hashes a great many.
#pragma once

#include <type_traits>

#include "tests/simulation/transactions/rules.h"

namespace dogear::testing {

using groups::Stability;

using Commits = uint16_t;  // a set of commit numbers
constexpr int max_commits = 16;

constexpr Commits only(int64_t number) { return static_cast<Commits>(1U << number); }

// The cluster's copy of the partition. Of what has committed, the value that was appended last counts.
struct Broker {
  static constexpr Handle overtaken = 0xffff;

  Handle committed = 0;
  std::array<Handle, 2> pending{};  // by producer
  Handle later = 0;                 // which of the two was appended last

  void append(Handle producer, Handle value) {
    pending[producer] = value;
    later = producer;
  }
  void overwrite(Handle value) {
    committed = value;
    for (Handle& one : pending) one = one != 0 ? overtaken : 0;
  }
  void commit(Handle producer) {
    if (pending[producer] != 0 && pending[producer] != overtaken) {
      committed = pending[producer];
      if (later == producer && pending[1 - producer] != 0) pending[1 - producer] = overtaken;
    }
    drop(producer);
  }
  void drop(Handle producer) { pending[producer] = later = 0; }
  Handle fetch(Stability stability) const {
    return stability == Stability::required && (pending[0] != 0 || pending[1] != 0) ? Rules::unstable : committed;
  }
};

struct Producer {
  enum Phase : Handle { idle, relayed, landed, must_retry, may_commit, must_abort, timed_out };

  Phase phase = idle;
  Handle number = 0;  // these three are of the request that it is making
  Handle generation = 0;
  Handle witness = 0;
  Handle late_witness = 0;  // a witness that is still on its way, though nobody waits for it
  Commits staged = 0;       // in the open transaction
  Commits riders = 0;       // late witnesses of earlier transactions that have joined it
};

// The reader, or the timer, which stops short of reading.
struct Asker {
  enum Phase : Handle { idle, asked, answered, resolved };

  Phase phase = idle;
  Handle loose = 0;
  Handle query = 0;
  Handle answer = 0;
  Commits owed = 0;  // what the read must take into account
  Handle quiet = 0;  // no transaction has been open since it began

  Stability stability() const { return loose != 0 ? Stability::not_required : Stability::required; }
};

struct Mirror {
  enum Phase : Handle { idle, has_read, writing, written };

  Phase phase = idle;
  Handle value = 0;
};

// What clients know, by which reads are judged. None of it is taken from dogear's state.
struct ClientKnowledge {
  Commits acknowledged = only(0);
  Commits committed = only(0);
  Commits plain = only(0);
  Commits binding = only(0);  // acknowledged, or sent in an earlier generation: no stable read may pass these over
  Commits passed_over = 0;
  Handle landed_late = 0;
  std::array<Commits, max_commits> replaces{};  // for each commit, those that were complete when it began
};

struct World {
  Handle dogear = 0;
  Handle generation = 1;
  Handle late_write = 0;  // a mirror's write that nobody waits for
  Handle stagings = 0, plain_commits = 0, crashes = 0, lost_answers = 0;
  Broker broker;
  std::array<Producer, 2> producers;
  std::array<Asker, 2> askers;
  Mirror mirror;
  ClientKnowledge known;
};
static_assert(std::has_unique_object_representations_v<World>, "a world is hashed as bytes");

}  // namespace dogear::testing

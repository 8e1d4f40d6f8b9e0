// The real rules of proxy/groups, for one partition of one group, as functions from a state to a state. States and
// values are numbered and each step is computed once, since a search meets the same step in very many worlds.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "protocol/invariant.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::testing {

using Handle = uint16_t;  // zero is none

template <class T>
class Numbering {
 public:
  Handle operator()(const T& item) {
    const auto [found, is_new] = handles_.try_emplace(item, static_cast<Handle>(items_.size() + 1));
    if (is_new) items_.push_back(&found->first);
    invariant(found->second != 0, "a handle has room for every item");
    return found->second;
  }
  const T& operator[](Handle handle) const { return *items_[handle - 1]; }

 private:
  std::map<T, Handle> handles_;
  std::vector<const T*> items_;
};

// A partition's offset, here or on the cluster. Commit number N has offset N.
struct Value {
  int64_t offset = -1;
  std::string metadata;

  static Value of_commit(Handle number) { return {number, "commit " + std::to_string(number)}; }
  friend auto operator<=>(const Value&, const Value&) = default;
};

class Rules {
 public:
  // In place of a value.
  static constexpr Handle unstable = 0xffff;
  static constexpr Handle fenced = 0xfffe;
  static constexpr Handle conflict = 0xfffd;

  // In place of a generation.
  static constexpr Handle no_member = 0;

  struct Result {
    Handle state = 0;
    Handle value = 0;
  };

  // A new local group at generation 1, with commit number 0.
  Handle adopt();

  Handle rebalance(Handle state, Handle generation);
  Handle commit(Handle state, Handle number, Handle generation);

  // Gives the witness, `fenced`, or none while the gate is shut.
  Result begin_witness(Handle state, Handle producer, Handle number, Handle generation);
  Result mark_pending(Handle state, Handle witness, Handle generation);  // gives `fenced` or none
  Handle end_witness(Handle state);

  Handle pending_query(Handle state);
  Result resolve(Handle state, Handle query, Handle answer, groups::Stability stability);  // none means ask again
  Handle fetch(Handle state, groups::Stability stability);

  Result plan_mirror(Handle state, Handle upstream);  // gives the value to write, `conflict`, or none
  enum class Answer : Handle { success, timeout };
  Handle finish_mirror(Handle state, Handle written, Answer answer);

  Handle crash(Handle state);
  Handle wait_out_late_writes(Handle state);  // the same state if dogear is not waiting

  const Value& value(Handle handle) const { return values_[handle]; }

 private:
  // Every step rebuilds its group from this, as recovery does.
  struct Memory {
    std::map<std::string, std::string> records;
    Value committed;
    int restarts = 0;

    // Lost in a crash.
    int64_t last_witness = 0;
    int witnesses = 0;
    bool writing = false;
    bool awaits_late_write = false;

    friend auto operator<=>(const Memory&, const Memory&) = default;
  };

  enum Call : Handle {
    rebalances,
    commits,
    begins,
    marks,
    ends,
    queries,
    resolves,
    fetches,
    plans,
    finishes,
    crashes,
    resumes,
    waits
  };
  using Key = std::array<Handle, 5>;  // the call, the state, and the call's arguments
  struct KeyOrder {
    bool operator()(const Key& left, const Key& right) const;
  };

  template <class Step>
  Result run(const Key& key, Step action);
  Offsets offsets_of(Handle handle) const;

  Numbering<Memory> states_;
  Numbering<Value> values_;
  Numbering<std::string> queries_;
  std::map<Key, Result, KeyOrder> results_;
};

}  // namespace dogear::testing

// Plain keys and values, as the records of a test.
#pragma once

#include <map>
#include <string>

#include "storage/records/change.h"

namespace dogear::testing {

using State = std::map<std::string, std::string>;

inline void apply_to(State& state, const storage::Record& record) {
  const auto& [key, value] = std::get<storage::KeyValue>(record);
  if (value) {
    state[std::string(key)] = *value;
  } else {
    state.erase(std::string(key));
  }
}

inline State state_of(std::string_view changes, State state = {}) {
  storage::Change::read(changes, [&](const storage::Record& record) { apply_to(state, record); });
  return state;
}

inline storage::Change change_of(const State& values) {
  storage::Change change;
  for (const auto& [key, value] : values) change.add(storage::KeyValue{key, value});
  return change;
}

}  // namespace dogear::testing

// The one way in which an operation, a route or a background job says that it will not do what was asked.
#pragma once

#include <stdexcept>
#include <string>

#include "protocol/text.h"
#include "protocol/types.h"

namespace dogear {

class Refusal : public std::runtime_error {
 public:
  enum Kind {
    invalid,  // the caller's mistake
    forbidden,
    not_found,
    wrong_method,
    timed_out,    // what the caller waited for did not happen
    not_now,      // the state of the group, or of dogear, does not allow it
    unavailable,  // the cluster or the log has failed
  };

  Refusal(Kind why, const std::string& message) : std::runtime_error(message), kind(why) {}
  Refusal(Kind why, const GroupId& group, const std::string& reason)
      : std::runtime_error("group " + protocol::quoted(group.text) + ": " + reason),
        kind(why),
        reason_size_(reason.size()) {}

  // The message without the group.
  std::string reason() const {
    const std::string message = what();
    return message.substr(message.size() - std::min(message.size(), reason_size_));
  }

  Kind kind;

 private:
  size_t reason_size_ = std::string::npos;
};

// Another instance owns the group's partition of the log, or has owned it since the operation began. Code that swallows
// other refusals must rethrow this one. Other instances recognise it by its text, so that must never change.
class NotCoordinator : public Refusal {
 public:
  NotCoordinator() : Refusal(unavailable, "the group has just moved to another instance; try again") {}
};

}  // namespace dogear

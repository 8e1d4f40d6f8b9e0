#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "storage/replicated/tuning.h"

namespace dogear::storage::replicated {

// Something that happened between this instance and another, which ping each other over their peer ports.
struct Contact {
  enum class Kind {
    answered,  // this one's ping
    called,
    refused,  // its port is closed
    failed,
  };

  Kind kind = Kind::failed;
  std::string address;
  bool reads_topic = false;  // as it has said of itself
  std::string failure;
};

// What the pings say of one other instance.
class Reach {
 public:
  void note(const Contact& contact, BootInstant now) {
    if (contact.kind == Contact::Kind::called) {
      calls_ = {now};
    } else if (contact.kind == Contact::Kind::answered) {
      answers_ = {now};
      refused_at_.reset();
      failure_.clear();
    } else {
      if (contact.kind == Contact::Kind::refused && !refused_at_) refused_at_ = now;
      failure_ = contact.failure;
    }
  }

  // Its presence has come. Only such signs of life count against it, so a stall of either side counts for one beat.
  // It calls only those whose presence it hears.
  void heard(BootInstant before, BootInstant now, Millis beat, bool expects_calls) {
    for (Direction* one : {&calls_, &answers_})
      one->missing += std::min<BootClock::duration>(now - std::max(before, one->last.value_or(before)), beat);
    if (!expects_calls) calls_.missing = {};
    outlives_port_ = refused_at_ && now > *refused_at_ + beat;
  }

  bool works(BootInstant since) const { return calls_.last >= since && answers_.last >= since; }
  bool works_one_way(BootInstant since) const { return calls_.last >= since || answers_.last >= since; }

  // For how long it has been alive, and out of reach in one direction or both.
  BootClock::duration broken_for() const { return std::max(calls_.missing, answers_.missing); }

  BootClock::duration unanswered_for() const { return answers_.missing; }

  // As after a kill. A firewall can look the same, but then the instance goes on writing.
  bool port_closed() const { return refused_at_ && !outlives_port_; }

  std::string failure() const {
    if (!failure_.empty()) return failure_;
    return answers_.last > calls_.last ? "it answers, but has not reached this instance's --peer-advertise address"
                                       : "it has not answered";
  }

 private:
  struct Direction {
    std::optional<BootInstant> last;
    BootClock::duration missing{0};
  };

  Direction calls_;
  Direction answers_;
  std::optional<BootInstant> refused_at_;  // first, since the last answer
  bool outlives_port_ = false;
  std::string failure_;
};

}  // namespace dogear::storage::replicated

#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "storage/replicated/tuning.h"

namespace dogear::storage::replicated {

// Instances ping each other over their peer ports. This is the outcome of one ping, sent or received.
struct Contact {
  enum class Kind {
    answered,  // the other instance answered this one's ping
    called,    // the other instance pinged this one
    refused,   // its port is closed
    failed,
  };

  Kind kind = Kind::failed;
  std::string address;
  bool reads_topic = false;  // as the other instance reports
  std::string failure;
};

// What the pings say of one other instance.
class Reachability {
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

  // Notes that a presence record of the other instance was read at `now`, and its previous one at `before`. Time
  // without pings is counted only here, at most one beat for each record, so a stall of either side adds little. The
  // other pings only instances whose presence it reads, so `expects_calls` is false while this one's does not get
  // through.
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

  // Whether its port refuses connections, as after a kill. A firewall can look the same, but then the instance goes on
  // writing presence records, and this turns false.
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
  std::optional<BootInstant> refused_at_;  // the first refusal since the last answer
  bool outlives_port_ = false;             // a presence record came more than a beat after that refusal
  std::string failure_;
};

}  // namespace dogear::storage::replicated

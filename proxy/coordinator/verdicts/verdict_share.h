#pragma once

#include "base/limits.h"
#include "proxy/coordinator/verdicts/verdicts.h"

namespace dogear::coordinator {

// One connection's part in the verdicts of its identity.
//
// It has none before the broker has allowed a probe of its own: a login can look complete and yet have failed. And it
// is never served by an answer from before it came, so a client that reconnects meets a revocation at once.
class VerdictShare {
 public:
  VerdictShare(std::shared_ptr<Verdicts> verdicts, Instant began, Instant login_expiry)
      : verdicts_(std::move(verdicts)), began_(began), login_expiry_(login_expiry) {}

  void note_allowed() { logged_in_ = true; }

  // Null while it has no part.
  Verdicts* verdicts(Instant now) const { return logged_in_ && now < login_expiry_ ? verdicts_.get() : nullptr; }

  // The end of the time for which the answer to a probe of that moment serves this connection.
  Instant expiry_of(Instant asked) const {
    return asked < began_ ? Instant::min() : std::min(asked + verdict_age, login_expiry_);
  }

 private:
  const std::shared_ptr<Verdicts> verdicts_;
  const Instant began_;
  const Instant login_expiry_;
  bool logged_in_ = false;
};

}  // namespace dogear::coordinator

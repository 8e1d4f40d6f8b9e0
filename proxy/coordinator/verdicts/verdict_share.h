#pragma once

#include "base/limits.h"
#include "proxy/coordinator/verdicts/verdicts.h"

namespace dogear::coordinator {

// Decides when one connection may use the verdicts that all connections of its identity share.
//
// It may not until the broker has allowed a probe of its own, since a login can look complete and yet have failed. And
// it never uses an answer from before it connected, so a client that reconnects meets a revocation at once.
class VerdictShare {
 public:
  VerdictShare(std::shared_ptr<Verdicts> verdicts, Instant began, Instant login_expiry)
      : verdicts_(std::move(verdicts)), began_(began), login_expiry_(login_expiry) {}

  void note_allowed() { logged_in_ = true; }

  // Null while the connection may not use them.
  Verdicts* verdicts(Instant now) const { return logged_in_ && now < login_expiry_ ? verdicts_.get() : nullptr; }

  // Until when this connection may use the answer to a probe that was sent at `asked`.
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

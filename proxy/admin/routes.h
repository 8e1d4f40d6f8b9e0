#pragma once

#include <atomic>

#include "proxy/admin/api.h"
#include "proxy/admin/guard.h"

namespace dogear::admin {

// What the HTTP port answers.
class Routes {
 public:
  enum class Phase { starting, serving, stopping };

  Routes(const Services& services, Guard guard) : services_(services), guard_(std::move(guard)) {}

  void enter(Phase phase) { phase_ = phase; }

  HttpResponse answer(const HttpRequest& request) const;

  // Whether the request, whose body is still to come, is an import from somebody who may make one.
  bool takes_a_file(const HttpRequest& head) const;

  // This instance's part of a call that another has been given. It never throws.
  std::string answer_peer(std::string_view message) const;

 private:
  HttpResponse readiness() const;

  const Services& services_;
  const Guard guard_;
  std::atomic<Phase> phase_ = Phase::starting;
};

}  // namespace dogear::admin

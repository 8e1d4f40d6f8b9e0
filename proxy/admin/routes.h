#pragma once

#include <atomic>

#include "proxy/admin/http.h"
#include "proxy/shards/shards.h"

namespace dogear::admin {

// What the HTTP port answers.
class Routes {
 public:
  enum class Phase { starting, serving, stopping };

  explicit Routes(shards::Shards& shards) : shards_(shards) {}

  // The shards are used only while serving.
  void enter(Phase phase) { phase_ = phase; }

  HttpResponse answer(const HttpRequest& request) const;

 private:
  HttpResponse readiness() const;

  shards::Shards& shards_;
  std::atomic<Phase> phase_ = Phase::starting;
};

}  // namespace dogear::admin

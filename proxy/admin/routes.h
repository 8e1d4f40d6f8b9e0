#pragma once

#include <atomic>

#include "proxy/admin/guard.h"
#include "proxy/shards/moves.h"
#include "storage/local_log.h"

namespace dogear::admin {

// What the routes work on. All of it is used only while serving.
struct Services {
  shards::Shards& shards;
  shards::Mirror& mirror;
  shards::Moves& moves;
  cluster::Client& client;
  storage::LocalLog* log = nullptr;
};

// What the HTTP port answers.
class Routes {
 public:
  enum class Phase { starting, serving, stopping };

  Routes(const Services& services, Guard guard) : services_(services), guard_(std::move(guard)) {}

  void enter(Phase phase) { phase_ = phase; }

  HttpResponse answer(const HttpRequest& request) const;

 private:
  HttpResponse readiness() const;

  const Services& services_;
  const Guard guard_;
  std::atomic<Phase> phase_ = Phase::starting;
};

}  // namespace dogear::admin

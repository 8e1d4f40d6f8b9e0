#pragma once

#include <atomic>

#include "proxy/admin/http.h"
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

  explicit Routes(const Services& services) : services_(services) {}

  void enter(Phase phase) { phase_ = phase; }

  HttpResponse answer(const HttpRequest& request) const;

 private:
  HttpResponse readiness() const;

  const Services& services_;
  std::atomic<Phase> phase_ = Phase::starting;
};

}  // namespace dogear::admin

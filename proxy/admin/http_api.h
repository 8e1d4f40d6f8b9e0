#pragma once

#include <atomic>

#include "proxy/admin/access/guard.h"
#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Answers the HTTP port's requests: health checks, the web page, metrics, and the JSON API under routes/.
class HttpApi {
 public:
  enum class Phase { starting, serving, stopping };

  HttpApi(const Services& services, const Guard& guard) : services_(services), guard_(guard) {}

  void enter(Phase phase) { phase_ = phase; }

  // Health checks, the page's files and refusals, none of which blocks. The rest is for `answer`.
  std::optional<HttpResponse> answer_at_once(const HttpRequest& request) const;
  HttpResponse answer(HttpRequest request) const;

  // Whether the request, whose body is still to come, is an import from somebody who may make one.
  bool takes_a_file(const HttpRequest& head) const;

  // Answers this instance's part of a call that another instance has passed on. It never throws.
  std::string answer_peer(std::string_view message, std::stop_token caller_gone) const;

 private:
  HttpResponse readiness() const;

  const Services& services_;
  const Guard& guard_;
  std::atomic<Phase> phase_ = Phase::starting;
};

}  // namespace dogear::admin

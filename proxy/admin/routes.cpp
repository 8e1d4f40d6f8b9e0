#include "proxy/admin/routes.h"

namespace dogear::admin {

HttpResponse Routes::answer(const HttpRequest& request) const {
  const std::string path = request.target.substr(0, request.target.find('?'));
  if (path != "/healthz" && path != "/readyz") return {404, "not found\n"};
  if (request.method != "GET") return {405, "only GET is allowed here\n"};
  return path == "/readyz" ? readiness() : HttpResponse{200, "alive\n"};
}

HttpResponse Routes::readiness() const {
  const Phase phase = phase_;
  if (phase == Phase::starting) return {503, "starting: loading offsets or waiting for the cluster\n"};
  if (phase == Phase::stopping) return {503, "stopping\n"};
  if (shards_.log().health() == storage::Log::Health::failed) return {503, "the offset log has failed\n"};
  return {200, "ready\n"};
}

}  // namespace dogear::admin

#include "proxy/net/security.h"

#include <stdexcept>

#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear {

Security::Security(TlsSettings settings) : settings_(std::move(settings)) { reload(); }

void Security::reload() {
  Contexts fresh;
  if (!settings_.for_clients.empty()) fresh.clients = TlsContext::server(settings_.for_clients, settings_.client_ca);
  if (!settings_.for_http.empty()) fresh.http = TlsContext::server(settings_.for_http, "");
  if (!settings_.for_peers.empty()) {
    fresh.from_peers = TlsContext::server(settings_.for_peers, "");
    fresh.to_peers = TlsContext::client(settings_.peer_ca, {}, /*verify_name=*/true);
  }
  if (settings_.to_brokers) {
    const auto presenting = [&](const Certificate& certificate) {
      return TlsContext::client(settings_.broker_ca, certificate, settings_.verify_broker_name);
    };
    fresh.anonymous = presenting({});
    fresh.own = presenting(settings_.own);
    for (const auto& [name, identity] : settings_.identities) {
      TlsContext context = presenting(identity.certificate);
      context.identity = ++identities_loaded_;
      if (fresh.by_subject.emplace(identity.subject, std::move(context)).second) continue;
      throw std::runtime_error(fmt::format("two identities have the subject {}", protocol::quoted(identity.subject)));
    }
  }
  const std::scoped_lock lock(mutex_);
  contexts_ = std::make_shared<const Contexts>(std::move(fresh));
}

std::optional<TlsContext> Security::for_broker(const std::string& client_subject) const {
  const auto current = contexts();
  if (current->by_subject.empty()) return current->anonymous;
  const auto found = current->by_subject.find(client_subject);
  if (found != current->by_subject.end()) return found->second;
  throw std::runtime_error(
      fmt::format("no identity is configured for the subject {}", protocol::quoted(client_subject)));
}

std::map<std::string, int64_t> Security::expiries() const {
  std::map<std::string, int64_t> all;
  const auto add = [&](const char* use, const std::optional<TlsContext>& context) {
    if (const auto expiry = context ? context->expiry() : std::nullopt)
      all[use] = std::min(*expiry, all.try_emplace(use, *expiry).first->second);
  };
  const auto current = contexts();
  add("clients", current->clients);
  add("http", current->http);
  add("peers", current->from_peers);
  add("own_client", current->own);
  for (const auto& [subject, context] : current->by_subject) add("identities", context);
  return all;
}

std::shared_ptr<const Security::Contexts> Security::contexts() const {
  const std::scoped_lock lock(mutex_);
  return contexts_;
}

}  // namespace dogear

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "proxy/net/tls.h"

namespace dogear {

struct TlsSettings {
  // The certificate that a broker is shown for clients whose own has this subject.
  struct Identity {
    std::string subject;
    Certificate certificate;
  };

  Certificate for_clients;  // empty for plain connections
  std::string client_ca;

  bool to_brokers = false;
  std::string broker_ca;
  bool verify_broker_name = true;
  std::map<std::string, Identity> identities;  // by their names in the config file
  Certificate own;                             // for dogear's own client; never used for a relayed connection

  Certificate for_http;

  Certificate for_peers;  // empty for plain links
  std::string peer_ca;
};

// The certificates in force. Thread-safe; a connection keeps those that it began with.
class Security {
 public:
  // Both throw std::runtime_error. A reload that fails changes nothing.
  explicit Security(TlsSettings settings);
  void reload();

  // Null means no TLS.
  std::optional<TlsContext> for_clients() const { return contexts()->clients; }
  std::optional<TlsContext> for_http() const { return contexts()->http; }
  std::optional<TlsContext> for_peers() const { return contexts()->from_peers; }
  std::optional<TlsContext> to_peers() const { return contexts()->to_peers; }
  std::optional<TlsContext> for_own_connection() const { return contexts()->own; }

  // Throws std::runtime_error if there are identities, and none for that subject.
  std::optional<TlsContext> for_broker(const std::string& client_subject) const;

  // For each use, such as "clients" or "http", the earliest expiry of its certificates, in seconds since the epoch.
  std::map<std::string, int64_t> expiries() const;

 private:
  struct Contexts {
    std::optional<TlsContext> clients;
    std::optional<TlsContext> http;
    std::optional<TlsContext> from_peers;
    std::optional<TlsContext> to_peers;
    std::optional<TlsContext> own;
    std::optional<TlsContext> anonymous;
    std::map<std::string, TlsContext> by_subject;
  };

  std::shared_ptr<const Contexts> contexts() const;

  const TlsSettings settings_;
  uint64_t identities_loaded_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const Contexts> contexts_;
};

}  // namespace dogear

#pragma once

#include <memory>
#include <optional>
#include <string>

struct ssl_ctx_st;

namespace dogear {

// Files in PEM format.
struct Certificate {
  std::string chain;
  std::string key;
  std::string password;  // of the key, if it is encrypted

  bool empty() const { return chain.empty(); }
};

// What one end of a connection presents and trusts. The functions that make one read the files, and throw
// std::runtime_error naming the one that is wrong.
struct TlsContext {
  // With `client_ca`, clients must present a certificate that it has signed.
  static TlsContext server(const Certificate& certificate, const std::string& client_ca);

  // An empty `ca` stands for the system's. The certificate may be empty.
  static TlsContext client(const std::string& ca, const Certificate& certificate, bool verify_name);

  // Of the certificate that it presents, in seconds since the epoch.
  std::optional<int64_t> expiry() const;

  std::shared_ptr<ssl_ctx_st> native;
  bool verify_name = false;

  // Nonzero if the context presents one of the [identities] to brokers. Each gets a new number at each reload.
  uint64_t identity = 0;
};

// Takes OpenSSL's errors from this thread's queue, and gives the first as text.
std::string take_tls_error();

}  // namespace dogear

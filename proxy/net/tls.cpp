#include "proxy/net/tls.h"

#include <ctime>
#include <stdexcept>
#include <system_error>

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace dogear {
namespace {

void check(int outcome, std::string_view what, const std::string& file) {
  if (outcome != 1) throw std::runtime_error(fmt::format("cannot use {} as {}: {}", file, what, take_tls_error()));
}

TlsContext make(const SSL_METHOD* method, const Certificate& certificate) {
  TlsContext context{{SSL_CTX_new(method), SSL_CTX_free}};
  SSL_CTX* native = context.native.get();
  SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  // Kafka's frames say where they end, and many clients close without notice.
  SSL_CTX_set_options(native, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(native,
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(native, 1);
  // No session is resumed, so every connection meets the certificates that are loaded now.
  SSL_CTX_set_session_cache_mode(native, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(native, 0);
  if (certificate.empty()) return context;
  check(SSL_CTX_use_certificate_chain_file(native, certificate.chain.c_str()), "a certificate", certificate.chain);
  std::string password = certificate.password;
  SSL_CTX_set_default_passwd_cb_userdata(native, password.data());  // even if empty, or OpenSSL would prompt
  const int loaded = SSL_CTX_use_PrivateKey_file(native, certificate.key.c_str(), SSL_FILETYPE_PEM);
  SSL_CTX_set_default_passwd_cb_userdata(native, nullptr);
  check(loaded, "the certificate's key", certificate.key);
  check(SSL_CTX_check_private_key(native), "the certificate's key", certificate.key);
  return context;
}

void trust(const TlsContext& context, const std::string& ca) {
  check(SSL_CTX_load_verify_file(context.native.get(), ca.c_str()), "a certificate authority", ca);
}

}  // namespace

TlsContext TlsContext::server(const Certificate& certificate, const std::string& client_ca) {
  TlsContext context = make(TLS_server_method(), certificate);
  if (client_ca.empty()) return context;
  trust(context, client_ca);
  SSL_CTX_set_client_CA_list(context.native.get(), SSL_load_client_CA_file(client_ca.c_str()));
  SSL_CTX_set_verify(context.native.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  return context;
}

TlsContext TlsContext::client(const std::string& ca, const Certificate& certificate, bool verify_name) {
  TlsContext context = make(TLS_client_method(), certificate);
  if (ca.empty()) {
    SSL_CTX_set_default_verify_paths(context.native.get());
  } else {
    trust(context, ca);
  }
  SSL_CTX_set_verify(context.native.get(), SSL_VERIFY_PEER, nullptr);
  context.verify_name = verify_name;
  return context;
}

std::optional<int64_t> TlsContext::expiry() const {
  const X509* certificate = SSL_CTX_get0_certificate(native.get());
  std::tm time{};
  if (certificate == nullptr || ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time) != 1) return std::nullopt;
  return timegm(&time);
}

std::string take_tls_error() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "the connection was closed";
}

}  // namespace dogear

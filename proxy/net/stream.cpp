#include "proxy/net/stream.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace dogear {

Stream::Stream(Socket socket) : socket_(std::move(socket)), tls_(nullptr, SSL_free) {}
Stream::~Stream() = default;

void Stream::replace_socket(Socket socket) {
  tls_.reset();
  socket_ = std::move(socket);
}

void Stream::begin_tls(const TlsContext& context) {
  check_open();
  tls_.reset(SSL_new(context.native.get()));
  if (!tls_ || SSL_set_fd(tls_.get(), socket_.descriptor()) != 1) throw TlsFailure("TLS: " + take_tls_error());
}

Task<> Stream::accept_tls(TlsContext context) {
  begin_tls(context);
  SSL_set_accept_state(tls_.get());
  co_await handshake();
}

Task<> Stream::connect_tls(TlsContext context, std::string host) {
  begin_tls(context);
  SSL_set_connect_state(tls_.get());
  ASN1_OCTET_STRING* address = a2i_IPADDRESS(host.c_str());
  if (address == nullptr) SSL_ctrl(tls_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  ASN1_OCTET_STRING_free(address);
  if (context.verify_name && SSL_set1_host(tls_.get(), host.c_str()) != 1) throw TlsFailure("TLS: " + take_tls_error());
  co_await handshake();
}

Task<> Stream::handshake() {
  while (true) {
    check_open();
    ERR_clear_error();
    const int outcome = SSL_do_handshake(tls_.get());
    if (outcome == 1) co_return;
    co_await wait_or_fail(SSL_get_error(tls_.get(), outcome));
  }
}

Task<size_t> Stream::read_decrypted(std::span<char> space) {
  // Waiting first, when nothing is buffered, gives the thread's other connections their turn.
  if (SSL_has_pending(tls_.get()) == 0) co_await socket_.readable();
  for (size_t filled = 0;;) {
    check_open();
    ERR_clear_error();
    size_t count = 0;
    const int outcome = SSL_read_ex(tls_.get(), space.data() + filled, space.size() - filled, &count);
    filled += count;
    if (outcome == 1 && filled < space.size() && SSL_has_pending(tls_.get()) != 0) continue;
    if (filled > 0) co_return filled;
    const int error = SSL_get_error(tls_.get(), outcome);
    if (error == SSL_ERROR_ZERO_RETURN) co_return 0;
    co_await wait_or_fail(error);
  }
}

size_t Stream::write_encrypted(std::string_view bytes) {
  check_open();
  size_t written = 0;
  for (size_t count = 0; written < bytes.size(); written += count) {
    ERR_clear_error();
    const int outcome = SSL_write_ex(tls_.get(), bytes.data() + written, bytes.size() - written, &count);
    if (outcome == 1) continue;
    if (SSL_get_error(tls_.get(), outcome) == SSL_ERROR_WANT_WRITE) break;
    throw Disconnected(take_tls_error());
  }
  return written;
}

void Stream::finish_writing() {
  if (tls_ && socket_.descriptor() >= 0) SSL_shutdown(tls_.get());
  socket_.finish_writing();
}

// OpenSSL keeps the descriptor's number. Once the socket is closed, that number may belong to another connection.
void Stream::check_open() const {
  if (socket_.descriptor() < 0) throw Disconnected("closed");
}

Task<> Stream::wait_or_fail(int error) {
  if (error == SSL_ERROR_WANT_READ) return socket_.readable();
  if (error == SSL_ERROR_WANT_WRITE) return socket_.writable();
  const std::string reason = take_tls_error();
  if (error != SSL_ERROR_SSL) throw Disconnected(reason);
  const auto verdict = SSL_get_verify_result(tls_.get());
  if (verdict == X509_V_OK) throw TlsFailure("TLS: " + reason);
  throw UntrustedCertificate(
      fmt::format("TLS: its certificate is not trusted: {}", X509_verify_cert_error_string(verdict)));
}

std::string_view Stream::server_name() const {
  const char* name = tls_ ? SSL_get_servername(tls_.get(), TLSEXT_NAMETYPE_host_name) : nullptr;
  return name != nullptr ? name : "";
}

std::string Stream::peer_subject() const {
  const X509* certificate = tls_ ? SSL_get0_peer_certificate(tls_.get()) : nullptr;
  if (certificate == nullptr) return "";
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new(BIO_s_mem()), BIO_free);
  X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  std::string subject(BIO_ctrl_pending(text.get()), '\0');
  BIO_read(text.get(), subject.data(), static_cast<int>(subject.size()));
  return subject;
}

}  // namespace dogear

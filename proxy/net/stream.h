#pragma once

#include "proxy/net/socket.h"
#include "proxy/net/tls.h"

struct ssl_st;

namespace dogear {

// The handshake failed, or what came after it was not TLS.
class TlsFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class UntrustedCertificate : public TlsFailure {
 public:
  using TlsFailure::TlsFailure;
};

// A socket's bytes: plain, or through TLS once a handshake has been made.
class Stream {
 public:
  explicit Stream(Socket socket);
  Stream(Stream&&) = delete;
  ~Stream();

  Socket& socket() { return socket_; }
  bool encrypted() const { return tls_ != nullptr; }

  // Closes the connection, and goes on as a plain stream on that socket. Nothing may be waiting for the old one.
  void replace_socket(Socket socket);

  // Each throws TlsFailure.
  Task<> accept_tls(TlsContext context);
  Task<> connect_tls(TlsContext context, std::string host);

  // Of the peer's certificate, in the form of RFC 2253, as Kafka shows it. Empty if there is none.
  std::string peer_subject() const;
  std::string_view server_name() const;  // from the client's SNI; empty if it sent none

  // As Socket's. After a short write, the next must begin with the bytes that were left.
  Task<size_t> read_some(std::span<char> space) { return tls_ ? read_decrypted(space) : socket_.read_some(space); }
  size_t write_some(std::string_view bytes, bool more = false) {
    return tls_ ? write_encrypted(bytes) : socket_.write_some(bytes, more);
  }
  void finish_writing();

 private:
  void begin_tls(const TlsContext& context);
  Task<> handshake();
  Task<size_t> read_decrypted(std::span<char> space);
  size_t write_encrypted(std::string_view bytes);
  void check_open() const;
  Task<> wait_or_fail(int error);

  Socket socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
};

}  // namespace dogear

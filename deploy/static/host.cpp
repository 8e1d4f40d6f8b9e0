// Fits the static binary to a host that is not Debian 12, before main() and any thread.
#include <nss.h>
#include <unistd.h>

#include <cstdlib>
#include <initializer_list>

namespace {

// The modules that /etc/nsswitch.conf may name are built for the host's C library, and can crash this one.
[[gnu::constructor]] void use_built_in_name_services() {
  __nss_configure_lookup("hosts", "files dns");
  for (const char* database : {"passwd", "services"}) __nss_configure_lookup(database, "files");
}

// Debian's OpenSSL looks only in /usr/lib/ssl.
[[gnu::constructor]] void find_certificate_authorities() {
  if (std::getenv("SSL_CERT_DIR") != nullptr || access("/usr/lib/ssl/certs", F_OK) == 0) return;
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(bundle, R_OK) == 0) setenv("SSL_CERT_FILE", bundle, /*replace=*/0);
  }
}

}  // namespace

#include "proxy/cluster/rdkafka/handles.h"

#include <array>
#include <stdexcept>
#include <tuple>

#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/cluster/rdkafka/masking.h"

namespace dogear::cluster {
namespace {

using ErrorText = std::array<char, 512>;

}  // namespace

void add_bootstrap_servers(rd_kafka_t* handle, const std::set<std::string>& addresses, std::set<std::string>& added) {
  for (const std::string& address : addresses) {
    if (added.insert(address).second) rd_kafka_brokers_add(handle, address.c_str());
  }
}

Configuration::Configuration() : settings_(rd_kafka_conf_new()) {
  rd_kafka_conf_enable_sasl_queue(get(), 1);
  rd_kafka_conf_set_log_cb(get(), [](const rd_kafka_t*, int, const char* facility, const char* text) {
    spdlog::debug("librdkafka {}: {}", facility, masked_line(text));
  });
}

void Configuration::set(const std::string& name, const std::string& value) {
  note_for_masking(name, value);
  ErrorText text{};
  if (rd_kafka_conf_set(get(), name.c_str(), value.c_str(), text.data(), text.size()) == RD_KAFKA_CONF_OK) return;
  throw std::invalid_argument(fmt::format("client property {}: {}", protocol::quoted(name), text.data()));
}

Owned<rd_kafka_t, rd_kafka_destroy> Configuration::create(rd_kafka_type_t type) {
  ErrorText text{};
  Owned<rd_kafka_t, rd_kafka_destroy> handle(rd_kafka_new(type, get(), text.data(), text.size()));
  if (!handle) throw std::invalid_argument(fmt::format("client properties: {}", masked_line(text.data())));
  std::ignore = settings_.release();  // the handle has taken it
  // So that OAUTHBEARER tokens are renewed however the handle is polled. Other mechanisms refuse this.
  rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(handle.get()));
  return handle;
}

}  // namespace dogear::cluster

#include "proxy/relay/rewrite.h"

#include "protocol/messages/addresses.h"
#include "protocol/messages/cluster.h"

namespace dogear::relay {

using namespace protocol;

namespace {

bool translate(auto& address, Brokers& brokers) {
  if (address.id < 0 || address.host.empty()) return true;  // Kafka's "no node"
  std::optional<Endpoint> advertised = brokers.translate(address.id, address.host, address.port);
  if (!advertised) return false;
  address.host = std::move(advertised->host);
  address.port = advertised->port;
  return true;
}

template <class Address>
void translate_all(std::vector<Address>& addresses, Brokers& brokers) {
  std::vector<Address> reachable;
  reachable.reserve(addresses.size());
  for (Address& address : addresses) {
    if (translate(address, brokers)) reachable.push_back(std::move(address));
  }
  addresses = std::move(reachable);
}

template <class Response>
void rewrite_broker_list(std::string_view frame, const RequestHead& request, Brokers& brokers, Buffer& output) {
  auto response = read_response<Response>(frame, request);
  if (response.brokers.empty()) return output.append(frame);
  translate_all(response.brokers, brokers);
  write_response(output, request, response);
}

void rewrite_produce(std::string_view frame, const RequestHead& request, Brokers& brokers, Buffer& output) {
  auto response = read_response<ProduceAddresses>(frame, request);
  if (!response.brokers) return output.append(frame);
  translate_all(*response.brokers, brokers);
  write_response(output, request, response);
}

void rewrite_coordinators(std::string_view frame, const RequestHead& request, Brokers& brokers, Buffer& output) {
  auto response = read_response<FindCoordinatorResponse>(frame, request);
  for (auto& one : response.coordinators) {
    if (!translate(one, brokers)) one = {.key = std::move(one.key), .error = Error::coordinator_not_available};
  }
  write_response(output, request, response);
}

}  // namespace

bool holds_addresses(const RequestHead& request) {
  switch (request.key) {
    case ApiKey::produce:
      return ProduceAddresses::versions.has(request.version);
    case ApiKey::metadata:
    case ApiKey::find_coordinator:
    case ApiKey::describe_cluster:
    case ApiKey::share_fetch:
    case ApiKey::share_acknowledge:
      return true;
    default:
      return false;
  }
}

void rewrite_addresses(std::string_view frame, const RequestHead& request, Brokers& brokers, Buffer& output) {
  switch (request.key) {
    case ApiKey::produce:
      return rewrite_produce(frame, request, brokers, output);
    case ApiKey::metadata:
      return rewrite_broker_list<MetadataAddresses>(frame, request, brokers, output);
    case ApiKey::find_coordinator:
      return rewrite_coordinators(frame, request, brokers, output);
    case ApiKey::describe_cluster:
      return rewrite_broker_list<DescribeClusterResponse>(frame, request, brokers, output);
    case ApiKey::share_fetch:
      return rewrite_broker_list<ShareAddresses<ApiKey::share_fetch>>(frame, request, brokers, output);
    case ApiKey::share_acknowledge:
      return rewrite_broker_list<ShareAddresses<ApiKey::share_acknowledge>>(frame, request, brokers, output);
    default:
      invariant(false, "only responses that hold addresses are rewritten");
  }
}

void rewrite_api_versions(std::string_view frame, RequestHead request, coordinator::VersionTable& table,
                          Buffer& output) {
  if (decode<Error>(response_body(frame, request), {}) == Error::unsupported_version) request.version = 0;
  auto response = read_response<ApiVersionsResponse>(frame, request);
  const coordinator::VersionTable shared(response.apis);
  if (response.error == Error::none) table = shared;
  response.apis = shared.offers();
  write_response(output, request, response);
}

void refuse_api_versions(RequestHead request, const coordinator::VersionTable& table, Buffer& output) {
  request.version = 0;
  const ApiVersionsResponse::Offer offer{std::to_underlying(request.key), table.of(request.key)};
  write_response(output, request, ApiVersionsResponse{.error = Error::unsupported_version, .apis = {offer}});
}

}  // namespace dogear::relay

#include "proxy/coordinator/settings/broker_retentions.h"

#include <doctest/doctest.h>

namespace dogear::coordinator {
namespace {

using std::chrono::days;
using std::chrono::hours;

TEST_CASE("the retention of a broker that fails, and then is missing, counts for another day") {
  const Instant began = Instant{} + days{100};
  const std::vector<cluster::Broker> both{{.id = 1}, {.id = 2}};
  BrokerRetentions retentions;
  retentions.note(1, days{7}, began);
  CHECK(retentions.why_unknown(both) == "broker 2: it has not been asked yet");
  retentions.note(2, days{30}, began);
  CHECK(retentions.why_unknown(both).empty());

  retentions.note(2, std::unexpected("timed out"), began + hours{1});
  CHECK(retentions.why_unknown(both) == "broker 2: timed out");
  CHECK(retentions.why_unknown({both.front()}).empty());
  CHECK(retentions.longest(began + hours{23}) == days{30});

  retentions.note(1, days{7}, began + hours{24});
  CHECK(retentions.longest(began + hours{24}) == days{7});
}

}  // namespace
}  // namespace dogear::coordinator

#include "proxy/relay/sasl_user.h"

#include <doctest/doctest.h>

namespace dogear::relay {
namespace {

using namespace std::string_literals;

TEST_CASE("a login's name is the one that the broker checks, or none") {
  CHECK(sasl_user("PLAIN", "other\0ada\0secret"s) == "ada");
  CHECK(sasl_user("PLAIN", "secret").empty());
  CHECK(sasl_user("SCRAM-SHA-256", "n,a=other,m=x,n=a=2Cda,r=1") == "a,da");
  const std::string token = "\001auth=Bearer e30.eyJzdWIiOiJhZGEifQ.";
  CHECK(sasl_user("OAUTHBEARER", "n,," + token + "\001\001") == "ada");
  CHECK(sasl_user("OAUTHBEARER", "n,," + token + "\001auth=Bearer another\001\001").empty());
  CHECK(sasl_user("GSSAPI", "ada").empty());
}

}  // namespace
}  // namespace dogear::relay

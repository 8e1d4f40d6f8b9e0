#include "proxy/coordinator/requests/group_acl.h"

#include <map>
#include <set>

#include <doctest/doctest.h>

namespace dogear::coordinator {
namespace {

using protocol::Operation;

TEST_CASE("only the answers that an allowed client gets are taken for permission") {
  const std::map<Operation, std::set<int>> allowing{
      {Operation::read, {16, 25}}, {Operation::describe, {0, 16}}, {Operation::remove, {0, 16, 69}}};
  for (const auto& [operation, codes] : allowing) {
    for (int16_t code = -1; code < 200; ++code) {
      CAPTURE(code);
      const Error expected = codes.contains(code) ? Error::none : code == 30 ? Error{code} : Error::not_coordinator;
      CHECK(GroupAcl::verdict(Error{code}, operation, GroupId{"orders"}) == expected);
    }
  }
}

TEST_CASE("a broker calls the empty group id invalid only after it has allowed the client") {
  CHECK(GroupAcl::verdict(Error::invalid_group_id, Operation::read, GroupId{}) == Error::none);
  CHECK(GroupAcl::verdict(Error::group_authorization_failed, Operation::read, GroupId{}) ==
        Error::group_authorization_failed);
}

}  // namespace
}  // namespace dogear::coordinator

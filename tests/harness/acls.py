"""ACLs, changed directly on the cluster. Each change returns once the broker applies it."""

from dataclasses import dataclass

from .kafka import Kafka
from .waiting import until
from .wire import Connection, Message

TOPIC, GROUP, CLUSTER, TRANSACTIONAL_ID = 2, 3, 4, 5
READ, WRITE, DELETE, DESCRIBE, DESCRIBE_CONFIGS = 3, 4, 6, 8, 10
DENY, ALLOW = 2, 3
LITERAL, PREFIXED = 3, 4
TOPIC_DENIED, GROUP_DENIED = 29, 30


@dataclass(frozen=True)
class Acl:
    user: str
    operation: int
    kind: int
    name: str
    permission: int = ALLOW
    pattern: int = LITERAL

    def create(self, kafka: Kafka) -> None:
        resource = {"ResourceType": self.kind, "ResourceName": self.name, "ResourcePatternType": self.pattern}
        who = {"Principal": f"User:{self.user}", "Host": "*"}
        with kafka.connect() as admin:
            reply = admin.call("CreateAcls", 3, Creations=[resource | who | self._rule()])
            assert reply["Results"][0]["ErrorCode"] == 0, reply
            until(lambda: self._applies(admin), "the ACL")

    def delete(self, kafka: Kafka) -> None:
        with kafka.connect() as admin:
            reply = admin.call("DeleteAcls", 3, Filters=[self._filter()])
            assert reply["FilterResults"][0]["MatchingAcls"], reply
            until(lambda: not self._applies(admin), "the ACL to go")

    def _applies(self, admin: Connection) -> bool:
        return bool(admin.call("DescribeAcls", 3, **self._filter())["Resources"])

    def _rule(self) -> Message:
        return {"Operation": self.operation, "PermissionType": self.permission}

    def _filter(self) -> Message:
        what = {"ResourceTypeFilter": self.kind, "ResourceNameFilter": self.name, "PatternTypeFilter": self.pattern}
        return what | {"PrincipalFilter": f"User:{self.user}", "HostFilter": "*"} | self._rule()


def grant(
    kafka: Kafka, user: str, operation: int, kind: int, name: str, permission: int = ALLOW, pattern: int = LITERAL
) -> Acl:
    acl = Acl(user, operation, kind, name, permission, pattern)
    acl.create(kafka)
    return acl

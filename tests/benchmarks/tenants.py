"""A broker with SASL PLAIN and Kafka's authorizer, for any number of users."""

from collections.abc import Iterable

from harness import acls
from harness.kafka import Kafka
from harness.sasl import log_in, password
from harness.secured import credentials, table
from harness.wire import Address, Connection


class SaslKafka(Kafka):
    """Needs `settings`. Unlike the tests' secured broker, it has one listener for clients and the default threads."""

    dogear_config = table("client", credentials("admin", mechanism="PLAIN"))

    def dial(self, address: Address) -> Connection:
        return log_in(Connection(address), "admin")


def settings(users: Iterable[str]) -> dict[str, object]:
    logins = " ".join(f'user_{user}="{password(user)}"' for user in ("admin", *users))
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    return {
        "listener.security.protocol.map": "CLIENT:SASL_PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": f"{module} required {logins};",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:admin;User:ANONYMOUS",  # The broker is anonymous to itself.
    }


def allow_reading(kafka: Kafka, rights: Iterable[tuple[str, int, str]]) -> None:
    """Each right is a user, and a resource's kind and name. ACLs apply in order, so only the last is waited for."""
    *most, (last_user, last_kind, last_name) = sorted(set(rights))
    rule = {"ResourcePatternType": acls.LITERAL, "Host": "*", "Operation": acls.READ, "PermissionType": acls.ALLOW}
    wanted = [
        rule | {"Principal": f"User:{user}", "ResourceType": kind, "ResourceName": name} for user, kind, name in most
    ]
    with kafka.connect() as admin:
        assert not any(one["ErrorCode"] for one in admin.call("CreateAcls", 3, Creations=wanted)["Results"])
    acls.grant(kafka, last_user, acls.READ, last_kind, last_name)

"""One broker with ACLs, and a listener for each way to secure a connection."""

import copy
import json
import secrets
from collections.abc import Mapping

from . import system
from .certificates import Authority
from .groups import Group
from .kafka import Kafka
from .lab import Lab
from .sasl import SCRAM, LoginRefused, log_in, password, salted
from .system import HOST
from .waiting import until
from .wire import Address, Connection

USERS = ("admin", "alice", "bob", "mirror")  # Only admin has any rights to begin with.
LIFETIME = 2  # Seconds that a login lasts on the brief listener.

# Beside "client", which is SASL_PLAINTEXT. The certificate of "misnamed" is for another host.
_LISTENERS = {
    "tls": "SASL_SSL",
    "brief": "SASL_SSL",
    "misnamed": "SASL_SSL",
    "mutual": "SSL",
    "bearer": "SASL_PLAINTEXT",
}
_MODULES = "org.apache.kafka.common.security"


def table(name: str, values: Mapping[str, object]) -> str:
    """One table of dogear's configuration file."""
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(str(value))}\n" for key, value in values.items())


def credentials(user: str, protocol: str = "SASL_PLAINTEXT", mechanism: str = SCRAM) -> dict[str, object]:
    """As librdkafka's properties."""
    login: dict[str, object] = {"sasl.mechanism": mechanism, "sasl.username": user, "sasl.password": password(user)}
    return {"security.protocol": protocol} | login


def seen_by(lab: Lab, user: str) -> Lab:
    """The same lab, but its new connections log in as `user`."""
    theirs = copy.copy(lab)
    theirs.dial = lambda address: log_in(Connection(address), user)
    return theirs


def used_by(group: Group, user: str) -> Group:
    """The same group on a new connection of that user's, who need not be allowed to find its coordinator."""
    theirs = copy.copy(group)
    theirs.lab = seen_by(group.lab, user)
    theirs.connection = theirs.lab.open(group.connection.address)
    return theirs


class SecuredKafka(Kafka):
    """The SASL listeners take PLAIN, SCRAM and unsigned OAUTHBEARER tokens.

    The bearer listener takes only tokens, and ends a session when its token expires.

    On the mutual listener, a client is the user that its certificate's common name gives.
    """

    dogear_config = table("client", credentials("admin"))

    def __init__(self) -> None:
        super().__init__()
        self.jvm_flags = (*self.jvm_flags, "-Dorg.slf4j.simpleLogger.log.kafka.authorizer.logger=info")  # Denials.
        self.authority = Authority(self.home, "cluster")
        self.listeners = {name: Address(HOST, system.free_ports()) for name in _LISTENERS}

    def dial(self, address: Address) -> Connection:
        return log_in(Connection(address), "admin")

    def start(self) -> None:
        super().start()
        salt = secrets.token_bytes(16)
        common = {"Mechanism": 1, "Iterations": 4096, "Salt": salt}
        users = [common | {"Name": user, "SaltedPassword": salted(password(user), salt, 4096)} for user in USERS]
        with self.connect() as admin:
            reply = admin.call("AlterUserScramCredentials", 0, Upsertions=users)
            assert not any(one["ErrorCode"] for one in reply["Results"]), reply
        until(lambda: all(map(self._takes_scram, USERS)), "the SCRAM credentials")

    def _takes_scram(self, user: str) -> bool:
        with Connection(self.address()) as connection:
            try:
                return bool(log_in(connection, user, SCRAM))
            except LoginRefused:
                return False

    def _keystore(self, name: str, host: str) -> str:
        path = self.home / f"{name}.keystore"
        path.write_text("".join(part.read_text() for part in self.authority.issue(name, host)))
        return str(path)

    def _properties(self, node: int) -> dict[str, object]:
        properties = super()._properties(node)
        for name, protocol in _LISTENERS.items():
            for key in ("listeners", "advertised.listeners"):
                properties[key] = f"{properties[key]},{name.upper()}://{self.listeners[name]}"
            key = "listener.security.protocol.map"
            properties[key] = f"{properties[key]},{name.upper()}:{protocol}".replace(
                "CLIENT:PLAIN", "CLIENT:SASL_PLAIN"
            )
        users = " ".join(f'user_{user}="{password(user)}"' for user in USERS)
        modules = {
            "plain": f"plain.PlainLoginModule required {users}",
            SCRAM.lower(): "scram.ScramLoginModule required",
            "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
        }
        for mechanism, module in modules.items():
            for name in ("client", "tls", "brief", "misnamed"):
                properties[f"listener.name.{name}.{mechanism}.sasl.jaas.config"] = f"{_MODULES}.{module};"
            properties[f"listener.name.brief.{mechanism}.connections.max.reauth.ms"] = LIFETIME * 1000
        return properties | {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:admin;User:ANONYMOUS",  # The broker is anonymous to itself.
            "sasl.enabled.mechanisms": f"PLAIN,{SCRAM},OAUTHBEARER",
            "connection.failed.authentication.delay.ms": 0,
            "num.network.threads": 1,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._keystore("broker", f"IP:{HOST}"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.file,
            "ssl.principal.mapping.rules": "RULE:^CN=([^,]*).*$/$1/",
            "listener.name.misnamed.ssl.keystore.location": self._keystore("misnamed", "DNS:elsewhere.invalid"),
            "listener.name.bearer.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.bearer.oauthbearer.sasl.jaas.config": f"{_MODULES}.{modules['oauthbearer']};",
            "listener.name.bearer.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "listener.name.mutual.ssl.client.auth": "required",
        }

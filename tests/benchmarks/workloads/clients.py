"""Kafka's own performance tools and kcat, straight to the broker and through dogear, with and without TLS."""

import contextlib
import re
import subprocess
import time
from contextlib import closing

from benchmarks.setting import PRODUCTION_JVM, Figures, Setting, Side
from harness import jars
from harness.dogear import Dogear
from harness.lab import Lab
from harness.secured import SecuredKafka, credentials, table

RECORDS, RECORD_BYTES = 1_000_000, 1000
_TOOLS = "org.apache.kafka.tools"


def _tool(name: str, *arguments: object) -> str:
    command = jars.java(f"{_TOOLS}.{name}", *arguments, flags=PRODUCTION_JVM)
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def _measure(lab: Lab, bootstrap: str, tls: bool) -> Figures:
    assert isinstance(lab.kafka, SecuredKafka)
    topic, authority = lab.topic(partitions=4).name, lab.kafka.authority.file
    login = credentials("admin", "SASL_SSL" if tls else "SASL_PLAINTEXT", "PLAIN")
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    java = {key: login[key] for key in ("security.protocol", "sasl.mechanism")} | {
        "bootstrap.servers": bootstrap,
        "sasl.jaas.config": f'{module} required username="admin" password="{login["sasl.password"]}";',
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority,
        "batch.size": 256 << 10,
    }
    file = lab.kafka.home / "client.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in java.items()))
    common = ("--topic", topic, "--num-records", RECORDS, "--command-config", file)

    produced = _tool("ProducerPerformance", *common, "--record-size", RECORD_BYTES, "--throughput", -1)
    header, row = _tool("ConsumerPerformance", *common, "--bootstrap-server", bootstrap).splitlines()[-2:]
    consumed = dict(zip(header.split(", "), row.split(", "), strict=True))
    assert int(consumed["data.consumed.in.nMsg"]) == RECORDS

    settings = [f"-X{key}={value}" for key, value in (login | {"ssl.ca.location": authority}).items()]
    command = ["kcat", "-C", "-q", "-b", bootstrap, "-t", topic, "-c", str(RECORDS), "-f", "x", *settings]
    started = time.monotonic()
    assert len(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout) == RECORDS
    seconds = time.monotonic() - started

    prefix = "TLS" if tls else "plain"
    return {
        f"{prefix}: Java producer MB/s": float(re.findall(r"\(([\d.]+) MB/sec\)", produced)[-1]),
        f"{prefix}: Java consumer MB/s": float(consumed["fetch.MB.sec"]),
        f"{prefix}: kcat consumer MB/s": RECORDS * RECORD_BYTES / 2**20 / seconds,
    }


def _in_front_of(kafka: SecuredKafka, tls: bool) -> Dogear:
    if not tls:
        return Dogear(kafka.bootstrap, config=kafka.dogear_config)
    own, config = kafka.authority.issue("dogear"), table("client", credentials("admin", "SASL_SSL"))
    flags = {"upstream_ca": kafka.authority.file, "tls_certificate": own.chain, "tls_key": own.key}
    return Dogear(str(kafka.listeners["tls"]), config=config, **flags)


def clients(setting: Setting) -> Figures:
    """A gigabyte in records of 1 KB. With TLS, dogear decrypts and encrypts again. The first round warms the broker."""
    figures: Figures = {}
    kafka = SecuredKafka()
    kafka.jvm_flags = PRODUCTION_JVM
    with kafka, closing(Lab(kafka, kafka)) as lab:
        for tls in (True, False, True):
            with contextlib.ExitStack() as stack:
                bootstrap = str(kafka.listeners["tls"]) if tls else kafka.bootstrap
                if setting.side is Side.DOGEAR:
                    bootstrap = stack.enter_context(_in_front_of(kafka, tls)).bootstrap
                figures |= _measure(lab, bootstrap, tls)
    return figures

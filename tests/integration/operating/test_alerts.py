"""promtool plays series to the alert rules. Each rule must fire for its cause, and for nothing else."""

import json
import re

from harness import promtool
from harness.dogear import CHECKOUT

RULES = CHECKOUT / "deploy/alerts.yml"
STEADY = "{}x200"  # A value each minute.


def of_group(name, value=1, **labels):
    return series(name, value, consumergroup="g", **labels)


def series(name, value=1, **labels):
    inner = ",".join(f'{key}="{text}"' for key, text in ({"job": "dogear", "instance": "a"} | labels).items())
    return {"series": f"{name}{{{inner}}}", "values": value if isinstance(value, str) else STEADY.format(value)}


def status(name, values=1, **labels):
    return of_group("dogear_group_status", values, status=name, **labels)


def warning(kind):
    return of_group("dogear_group_warning", kind=kind)


def commits(slow):
    """A hundred each minute, of which that many take over a second."""
    name, labels = "dogear_request_duration_seconds_bucket", {"api": "OffsetCommit", "way": "answered"}
    counts = {"0.1": 100 - slow, "1": 100 - slow, "10": 100, "+Inf": 100}
    return [series(name, f"0+{count}x200", le=bound, **labels) for bound, count in counts.items()]


def certificate(*days):
    """It expires that many days after the start. A second number is that of its renewal, after half an hour."""
    values = " ".join(f"{int(one * 86400)}x30" for one in days)
    return series("dogear_certificate_expiry_timestamp_seconds", values, use="clients")


RUNNING, IDLE = of_group("kafka_consumergroup_members", 2), of_group("kafka_consumergroup_members", 0)
PAUSED, OLD = of_group("dogear_group_paused"), of_group("dogear_group_lag_seconds", 1000)
MIRROR_FAILS = series("dogear_mirror_groups_failing")

# The series, and the alerts that fire at each of these minutes.
CASES = [
    ([RUNNING, status("OK"), of_group("dogear_group_lag_seconds", 60), series("up"), *commits(0)], {100: []}),
    ([RUNNING, status("STOP")], {4: [], 6: ["ConsumerGroupStuck"]}),
    ([RUNNING, status("STALL", "1x3 stale"), status("STOP", "_x4 1x9", instance="b")], {6: ["ConsumerGroupStuck"]}),
    ([RUNNING, status("STOP"), OLD, PAUSED], {30: [], 61: ["ConsumerGroupLeftPaused"]}),
    ([RUNNING, status("OK"), of_group("dogear_group_paused_partitions")], {61: ["ConsumerGroupLeftPaused"]}),
    ([IDLE, status("STOP"), OLD], {100: []}),
    (
        [of_group("kafka_consumergroup_members", "2x5 0x195"), status("STOP", "_x6 1x194")],
        {30: ["ConsumerGroupLostItsMembers"], 150: []},
    ),
    ([RUNNING, status("WARN")], {10: [], 16: ["ConsumerGroupFallingBehind"]}),
    (
        [RUNNING, status("WARN"), warning("no_commit"), warning("near_retention"), OLD],
        {16: ["ConsumerGroupNeverCommits"]},
    ),
    ([RUNNING, status("STOP"), warning("no_commit")], {16: ["ConsumerGroupStuck"]}),
    ([RUNNING, status("OK"), OLD], {4: [], 6: ["ConsumerGroupLagOld"]}),
    ([warning("past_log_end")], {2: ["ConsumerGroupPastLogEnd"]}),
    ([warning("skipped_records")], {1: ["ConsumerGroupSkippedRecords"]}),
    ([warning("maybe_skipped_records")], {1: ["ConsumerGroupMayHaveSkippedRecords"]}),
    ([warning("near_retention")], {6: ["ConsumerGroupNearRetention"]}),
    ([warning("near_log_start")], {6: ["ConsumerGroupNearLogStart"]}),
    ([warning("behind_log_start")], {2: ["ConsumerGroupBehindLogStart"]}),
    ([warning("expiring")], {6: ["ConsumerGroupOffsetsExpiring"]}),
    ([series("up", 0)], {2: ["DogearDown"]}),
    ([series("up", 0, job="dogear/kafka/main")], {2: ["DogearDown"]}),
    ([series("up", 0, job="other")], {2: []}),
    ([series("dogear_broker_unreachable", broker="1")], {4: [], 6: ["DogearBrokerUnreachable"]}),
    ([series("dogear_broker_unreachable", "0x5 1x3 0x99", broker="1")], {9: [], 20: []}),
    ([certificate(15)], {20: []}),
    ([certificate(13, 90)], {20: ["DogearCertificateExpiring"], 40: []}),
    ([certificate(1)], {20: ["DogearCertificateNearlyExpired"]}),
    ([certificate(0)], {20: ["DogearCertificateNearlyExpired"]}),
    ([series("dogear_log_writable", 0)], {2: ["DogearLogNotWritable"]}),
    ([series("dogear_instance_ready", 0)], {2: ["DogearInstanceNotReady"]}),
    ([series("dogear_conflicts", 3)], {2: ["DogearConflict"]}),
    ([series("dogear_mirror_enabled", 1), MIRROR_FAILS], {11: ["DogearMirrorFailing"]}),
    ([series("dogear_mirror_enabled", 0), MIRROR_FAILS], {11: []}),
    ([series("dogear_log_compaction_failures_total", "0x5 1x99")], {7: ["DogearCompactionFailing"], 60: []}),
    ([series("dogear_log_partitions_lost_total", "0x5 1x99")], {7: ["DogearLostPartitions"], 60: []}),
    (commits(5), {15: ["DogearSlowCommits"]}),
    ([series("dogear_lag_failing")], {11: ["DogearLagUnknown"]}),
    ([series("dogear_metrics_dropped_series", 7)], {16: ["DogearMetricsDropped"]}),
]


def firing_at(minute, alerts):
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts]
    return {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": samples,
    }


def test_each_alert_fires_for_its_cause_alone(tmp_path):
    tests = [
        {"interval": "1m", "input_series": given, "promql_expr_test": [firing_at(*one) for one in expected.items()]}
        for given, expected in CASES
    ]
    (file := tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool.accepts("test", "rules", file)
    fired = {name for _, expected in CASES for names in expected.values() for name in names}
    assert fired == set(re.findall(r"- alert: (\w+)", RULES.read_text()))

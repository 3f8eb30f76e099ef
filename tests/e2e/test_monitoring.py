"""The alert rules and the Grafana dashboard of packaging/monitoring, against promtool and a real /metrics."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from harness.cluster_endpoint import ClusterEndpoint
from harness.fleet import Fleet
from harness.servers import named
from harness.wire import wait_until

FOLDER = Path(__file__).parents[2] / "packaging/monitoring"
RULES = [rule for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
GRAFANA = json.loads((FOLDER / "grafana.json").read_text())
TARGETS = [target for panel in GRAFANA["panels"] for target in panel.get("targets", [])]
MATCHER = r'(\w+)(=~|!=|=)"([^"]*)"'


def promtool(*arguments):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


def expanded(query):
    """As Grafana sends it when all is chosen."""
    return re.sub(r"\$(job|instance|pool)\b", ".*", query.replace("$__rate_interval", "5m"))


@pytest.fixture(scope="module")
def series(module_lab):
    """The name and labels of each, as Prometheus stores them, from a proxy that has every feature with a figure."""
    lab = module_lab
    endpoint = lab.keep(ClusterEndpoint())
    endpoint.list([f"a.cache.test|127.0.0.1|{lab.memcached().port}"])
    proxy = lab.secure_proxy([], fleet=lab.fleet_settings(), state_dir=str(lab.folder / "state"),
                             backends=[{"discover": "elasticache", "address": endpoint.address}],
                             invalidate=["far"], pools={"far": {"backends": [lab.memcached().address]}})
    wait_until(lambda: any(each["server"] for each in proxy.backends().values()), "the server's own figures")
    client = lab.connect(proxy)
    wait_until(lambda: client.ask("get user:1") and "ketamux_prefix_" in proxy.http("/metrics")[1], "a prefix")
    lines = re.findall(r"^(\w+)(\S*) ", proxy.http("/metrics")[1] + "up 1\n", re.MULTILINE)
    return [(name, {label: value for label, _, value in re.findall(MATCHER, labels)} | {"job": "j", "instance": "i"})
            for name, labels in lines]


def unknown_in(query, captions, series):
    """What a query, or a text that takes labels from its result, names in vain."""
    unknown, known_labels = [], set()
    for name, matchers in re.findall(r'\b(ketamux_\w+|up(?!"))\b(\{.*?\})?', query):
        found = [labels for each, labels in series if each == name]
        known_labels.update(*found)
        unknown += [] if found else [name]
        for label, _, values in re.findall(MATCHER, matchers):
            unknown += [f"{name} {label}={value}" for value in values.split("|")
                        if not any(label in labels and re.fullmatch(value, labels[label]) for labels in found)]
    groupings = [set(re.findall(r"\w+", each)) for each in re.findall(r"\b(?:by|on) \((.*?)\)", query)]
    shown = set(re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", captions))
    narrowing = re.findall(r"(?<!unless )\b(?:by|on) \((.*?)\)", query)  # `unless` keeps the labels on its left
    kept = known_labels.intersection(*(re.findall(r"\w+", each) for each in narrowing))
    return unknown + sorted(set().union(*groupings) - known_labels) + sorted(shown - kept)


def test_each_rule_fires_when_it_should_and_only_then():
    promtool("check", "rules", "--lint-fatal", FOLDER / "alerts.yml")
    promtool("test", "rules", FOLDER / "alerts_test.yml")
    cases = yaml.safe_load((FOLDER / "alerts_test.yml").read_text())["tests"]
    tested = {each["alertname"] for case in cases for each in case["alert_rule_test"] if each["exp_alerts"]}
    assert tested == {rule["alert"] for rule in RULES}


def test_every_name_and_label_of_every_query_exists(series):
    queries = [(rule["expr"], rule["annotations"]["summary"]) for rule in RULES]
    queries += [(target["expr"], target.get("legendFormat", "")) for target in TARGETS]
    for variable in GRAFANA["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            queries.append((selector, "{{%s}}" % label))
    assert {query: unknown for query, captions in queries
            if (unknown := unknown_in(expanded(query), captions, series))} == {}
    wrong = 'sum by (host) (ketamux_backend_state{state="ill"}) / ketamux_nothing'
    assert unknown_in(wrong, "{{pool}}", series) == [
        "ketamux_backend_state state=ill", "ketamux_nothing", "host", "pool"]


def test_every_panel_draws_something_from_the_real_series(series, tmp_path):
    """All of them grow here, so that no filter and no rate leaves a panel empty."""
    inputs = [{"series": name + "{%s}" % ",".join(f'{label}="{value}"' for label, value in labels.items()),
               "values": "1+1x5"} for name, labels in series]
    checks = [{"expr": f"count({expanded(target['expr'])}) > bool 0", "eval_time": "5m",
               "exp_samples": [{"labels": "{}", "value": 1}]} for target in TARGETS]
    file = tmp_path / "panels.yml"
    file.write_text(json.dumps({"tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}]}))
    promtool("test", "rules", file)


def assert_alerts(lab, proxies, *expected):
    """Those that fire if the proxies' figures stay as they are now. Each is a name, and its backend or ''."""
    inputs = [{"series": '%s{job="j",instance="%d",%s}' % (name, proxy.port, labels), "values": f"{value}x20"}
              for proxy in proxies for name, labels, value in
              re.findall(r"^(\w+)(?:\{(\S*)\})? (\S+)$", proxy.http("/metrics")[1], re.MULTILINE)]
    check = {"expr": 'group by (alertname, backend) (ALERTS{alertstate="firing",severity!="info"})', "eval_time": "20m",
             "exp_samples": [{"labels": '{alertname="Ketamux%s"%s}' % (name, backend and f',backend="{backend}"'),
                              "value": 1} for name, backend in expected]}
    promtool("test", "rules", lab.file("alerts.json", json.dumps(
        {"rule_files": [str(FOLDER / "alerts.yml")], "evaluation_interval": "5m",
         "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}]})))


def test_several_proxies_raise_an_alert_only_when_they_disagree(lab):
    servers = lab.servers(3)
    proxies = [lab.proxy(servers, warm_up="0s") for _ in range(2)]
    wait_until(lambda: all(each.pool()["other_proxies"] and each.http("/readyz")[0] == 200 for each in proxies))
    assert_alerts(lab, proxies)
    proxies[1].reload(backends=named(servers[:2]))
    wait_until(lambda: proxies[0].pool()["disagreeing_proxies"])
    assert_alerts(lab, proxies, ("ProxiesDisagree", ""))


def test_with_the_store_down_an_alert_names_a_dead_server(lab):
    fleet = Fleet(lab, members=2, lease="2s")
    for way in fleet.ways_to_store:
        way.cut()
    fleet.servers[1].kill()
    fleet.wait_for("b1", "down")
    wait_until(lambda: not any(each.stats()["fleet_has_lease"] or each.pool()["contested_share"]
                               for each in fleet.members))
    assert_alerts(lab, fleet.members, ("MemberHasNoLease", ""), ("BackendIsDown", "b1"))


def test_an_alert_names_a_server_that_only_one_member_cannot_reach(lab):
    fleet = Fleet(lab)
    fleet.relays[1].cut_from(fleet.members[2])
    wait_until(lambda: [each["unreachable"] for each in fleet.members[0].fleet()["members"]] == [[], [], ["b1"]])
    assert_alerts(lab, fleet.members, ("BackendIsSilentForSome", "b1"))


def test_a_full_store_raises_an_alert_and_hides_no_dead_server(lab):
    etcd = lab.etcd(None, "--quota-backend-bytes", "1000000")
    fleet = Fleet(lab, members=1, etcd=etcd)
    wait_until(lambda: "code" in etcd.call("put", key=b"filler", value=os.urandom(100_000)), "etcd to be full")
    fleet.servers[1].kill()
    fleet.wait_for("b1", "down")
    member, = fleet.members
    wait_until(lambda: member.stats()["fleet_is_refused"] and not member.pool()["contested_share"])
    assert_alerts(lab, fleet.members, ("StoreRefusesChanges", ""), ("BackendIsDown", "b1"))


def test_a_far_pool_that_is_cut_off_raises_no_alert_of_failing_requests(lab):
    link = lab.relay(lab.proxy(lab.servers(1)))
    proxy = lab.proxy(lab.servers(1), limits={"journal": "4KiB"}, invalidate=["west"],
                      pools={"west": {"backends": named([link])}}).wait_until_probed()
    link.cut()
    proxy.wait_for("b0", "down", "west")
    lab.connect(proxy).set_all({f"key{i}": "new" for i in range(60)})
    assert_alerts(lab, [proxy], ("BackendIsDown", "b0"), ("BacklogWasLost", ""))

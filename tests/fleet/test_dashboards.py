"""Dashboards and alerts, against a real agent and a real Prometheus."""

import json
import os
import pathlib
import sys

import yaml  # type: ignore
from support import PICKET, TOOLS, TOP, FleetTest, eventually, run

DASHBOARDS = {path.name: path.read_text() for path in (TOP / "dashboards").glob("*.json")}
# The schema is a set of TypeScript types, whose enumerations JSON has as plain values.
TYPES = """import type {Dashboard} from "@grafana/schema";
type Plain<T> = T extends string ? `${T}` : T extends (infer Item)[] ? Plain<Item>[]
  : T extends object ? {[Key in keyof T]: Plain<T[Key]>} : T;
"""
MOCK = f"""import http.server, sys
sys.path.insert(0, "{TOP}/tests/mocks")
import web
http.server.ThreadingHTTPServer(("127.0.0.1", 80), web.Handler).serve_forever()"""


def query(expression):
    for variable, value in ("$instance", ".*"), ("$__rate_interval", "1m"), ("$__range", "5m"):
        expression = expression.replace(variable, value)
    answer = run("curl", "--silent", "--data-urlencode", f"query={expression}",
                 "127.0.0.1:9090/api/v1/query", check=False)
    return json.loads(answer)["data"]["result"] if '"success"' in answer else []


class Dashboards(FleetTest):
    needs = ["helm", "node", "prometheus", "promtool"]

    def test_every_panel_has_data(self):
        os.environ["PICKET_STATE_DIR"] = f"{self.folder}/state"
        self.addCleanup(os.environ.pop, "PICKET_STATE_DIR")
        os.mkdir("work")
        pathlib.Path("agent.yaml").write_text("{metrics: 9464, outputs: {stdout: violations}}")
        pathlib.Path("prometheus.yml").write_text("""scrape_configs:
          - job_name: picket
            scrape_interval: 1s
            static_configs: [{targets: ["127.0.0.1:9464"]}]""")
        self.start(PICKET, "agent", "--config=agent.yaml", grace=30)
        pathlib.Path("model.yaml").write_text(
            "{egress: [{host: ok.test, model: true}], trail: {model: calls}}")
        self.start(sys.executable, "-B", "-c", MOCK)
        self.start("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                   "--web.listen-address=127.0.0.1:9090")
        eventually(lambda: query("picket_sensor_info"), "the first scrape", 60)

        def workload(script, check):
            run(PICKET, "run", "--tier=process", "--workspace=.", "--policy=../model.yaml",
                "--add-host=ok.test:127.0.0.1", "--", "sh", "-c", script, cwd="work", check=check)
        workload("curl ok.test", True)
        eventually(lambda: query("picket_egress_bytes_total > 0"), "the good run's scrape", 20)
        turn = """curl -f ok.test/v1/messages -d '{"tools": [{}]}'"""
        workload(turn, True)
        eventually(lambda: query('picket_tool_calls_total{tool="Bash"} == 1'), "the call", 20)
        workload(turn, True)
        workload("curl no.test; cat /etc/shadow", False)
        eventually(lambda: query('picket_sandboxes_ended_total{reason="rule"} > 0'), "the kill", 20)

        values = {}
        for text in DASHBOARDS.values():
            for panel in json.loads(text)["panels"]:
                result = query(panel["targets"][0]["expr"])
                self.assertTrue(result, panel["title"])
                values[panel["title"]] = sum(float(series["value"][1]) for series in result)
        for title in ("Violations", "Killed by a rule", "Egress denied", "Agent memory", "Events",
                      "Tokens", "Tool calls"):
            self.assertGreater(values[title], 0, title)
        self.assertEqual(values["Events lost"], 0)
        run("promtool", "check", "metrics", input=run("curl", "--fail", "127.0.0.1:9464/metrics"))

    def test_alerts_fire_when_they_should(self):
        cases = TOP / "tests/fleet/alert_cases.yaml"
        self.assertIn("SUCCESS", run("promtool", "test", "rules", cases))

    def test_they_fit_the_schema_of_grafana(self):
        os.symlink(TOOLS / "grafana/node_modules", "node_modules")
        texts = {**DASHBOARDS, "wrong": DASHBOARDS["fleet.json"].replace("gridPos", "grid", 1)}
        for name, text in texts.items():
            pathlib.Path(f"{name}.ts").write_text(f"{TYPES}const it: Plain<Dashboard> = {text};")
        errors = run("node_modules/.bin/tsc", "--noEmit", "--strict", "--skipLibCheck",
                     "--module", "preserve", "--target", "es2022",
                     *(f"{name}.ts" for name in texts), check=False)
        self.assertEqual({line.split("(")[0] for line in errors.splitlines() if "error TS" in line},
                         {"wrong.ts"}, errors)

    def test_the_chart_provisions_them_and_the_plain_manifests_follow_it(self):
        chart = run("helm", "template", "picket", TOP / "deploy/helm/picket",
                    "--set=podMonitor.enabled=true,alerts.enabled=true")
        for text in *DASHBOARDS, "kind: PodMonitor", "alert: PicketAgentDown":
            self.assertIn(text, chart)
        tuned = run("helm", "template", "picket", TOP / "deploy/helm/picket", "-f-", input=f"""
          image: {{digest: "sha256:{64 * "a"}"}}
          labels: {{team: red}}
          affinity: {{nodeAffinity: {{}}}}
          extraEnv: [{{name: https_proxy, value: proxy}}]
          fileSecrets: [tls]
          updateStrategy: {{type: OnDelete}}
          nri: null
          policyResources: null""")
        objects = {(each["kind"], each["metadata"]["name"]): each
                   for each in yaml.safe_load_all(tuned) if each}
        self.assertEqual({each["metadata"]["labels"]["team"] for each in objects.values()}, {"red"})
        agents = objects["DaemonSet", "picket"]["spec"]
        self.assertEqual(agents["updateStrategy"], {"type": "OnDelete"})
        self.assertNotIn("team", agents["selector"]["matchLabels"])
        for text in "picket@sha256:aaa", "nodeAffinity", "https_proxy", "picket-secrets/tls", "nri":
            self.assertIn(text, json.dumps(agents))
        self.assertEqual(run(TOP / "scripts/render-manifests"),
                         (TOP / "deploy/picket.yaml").read_text())

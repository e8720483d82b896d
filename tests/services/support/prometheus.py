"""Prometheus and its Alertmanager, from Debian's packages."""

import json
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.services.support.programs import Server, program
from tests.waiting import free_port


class _WebServer(Server):
    def __init__(self, name, settings, options, folder):
        self.address = f"127.0.0.1:{free_port()}"
        (folder / "settings.yml").write_text(json.dumps(settings))  # JSON is YAML.
        options += ["--config.file=settings.yml", f"--web.listen-address={self.address}"]
        super().__init__([program(name, name), *options], folder)

    def get(self, path):
        with build_opener(ProxyHandler({})).open(f"http://{self.address}{path}", timeout=10) as got:
            return got.read()

    def is_ready(self):
        try:
            return self.get("/-/ready")
        except OSError:
            return False


class Prometheus(_WebServer):
    """Scrapes the `HOST:PORT` in `target` every second."""

    def __init__(self, folder):
        self.target = f"127.0.0.1:{free_port()}"
        job = {"job_name": "streamnovelty", "static_configs": [{"targets": [self.target]}]}
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        super().__init__("prometheus", settings, ["--storage.tsdb.path=data"], folder)

    def query(self, expression):
        answer = json.loads(self.get(f"/api/v1/query?{urlencode({'query': expression})}"))
        return [float(series["value"][1]) for series in answer["data"]["result"]]


class Alertmanager(_WebServer):
    """Notifies the webhook at `receiver_url` at once, of firing and of resolved alerts."""

    def __init__(self, folder, receiver_url, **overrides):
        route = {"receiver": "all", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
        route |= overrides
        receiver = {"name": "all", "webhook_configs": [{"url": receiver_url}]}
        settings = {"route": route, "receivers": [receiver]}
        options = ["--storage.path=data", "--cluster.listen-address="]
        super().__init__("prometheus-alertmanager", settings, options, folder)

    def firing(self):
        return json.loads(self.get("/api/v2/alerts"))

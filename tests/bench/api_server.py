"""A real kube-apiserver on loopback, with RBAC, for the benchmark and for the tests of `make test-kubernetes`."""

import http.client
import json
import re
import secrets
import ssl
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

MANUAL = Path(__file__).parents[2] / "docs/fleet.md"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
PATHS = {"ServiceAccount": "/api/v1/namespaces/{}/serviceaccounts", "Role": RBAC + "/namespaces/{}/roles",
         "RoleBinding": RBAC + "/namespaces/{}/rolebindings", "ConfigMap": "/api/v1/namespaces/{}/configmaps",
         "Lease": "/apis/coordination.k8s.io/v1/namespaces/{}/leases"}
AUDIT_POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["ResponseStarted"],
                "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}
SECONDS_TO_START = 180
CONTROLLERS = "deployment,replicaset,statefulset,disruption,serviceaccount,garbagecollector"


class Refusal(RuntimeError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class ApiServer:
    controllers: subprocess.Popen[bytes] | None = None

    def __init__(self, folder: Path, port: int, etcd_port: int) -> None:
        self.folder, self.port, self.token = folder, port, secrets.token_hex()
        self.address, self.ca = f"127.0.0.1:{port}", folder / "apiserver.crt"
        key = folder / "accounts.key"
        subprocess.run(["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", key], check=True)
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        (folder / "policy.json").write_text(json.dumps(AUDIT_POLICY))
        flags = {"etcd-servers": f"http://127.0.0.1:{etcd_port}", "bind-address": "127.0.0.1", "secure-port": port,
                 "advertise-address": "127.0.0.1", "endpoint-reconciler-type": "none", "cert-dir": folder,
                 "service-cluster-ip-range": "10.0.0.0/24", "authorization-mode": "RBAC",
                 "token-auth-file": folder / "tokens.csv", "service-account-issuer": f"https://{self.address}",
                 "service-account-key-file": key, "service-account-signing-key-file": key,
                 "audit-policy-file": folder / "policy.json", "audit-log-path": folder / "audit.log"}
        with (folder / "apiserver.log").open("wb") as log:
            self.process = subprocess.Popen(["kube-apiserver", *(f"--{name}={each}" for name, each in flags.items())],
                                            stdout=log, stderr=log)
        deadline = time.monotonic() + SECONDS_TO_START
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.close()
                raise RuntimeError("kube-apiserver did not start: " + (folder / "apiserver.log").read_text()[-2000:])
            time.sleep(0.2)

    def is_ready(self) -> bool:
        with suppress(OSError, RuntimeError):
            return self.call_as_text("GET", "/readyz") == "ok"
        return False

    def call_as_text(self, method: str, path: str, body: str | None = None) -> str:
        tls = ssl.create_default_context(cafile=self.ca)
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, timeout=30, context=tls)) as connection:
            form = "application/merge-patch+json" if method == "PATCH" else "application/yaml"
            connection.request(method, path, body, {"Authorization": f"Bearer {self.token}", "Content-Type": form})
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 300:
            raise Refusal(response.status, f"{method} {path}: {text}")
        return text

    def call(self, method: str, path: str, body: object = None) -> Any:
        """As the administrator."""
        return json.loads(self.call_as_text(method, path, None if body is None else json.dumps(body)))

    def find(self, method: str, path: str, body: object = None) -> Any:
        """The same, but it gives None if the object is not there."""
        try:
            return self.call(method, path, body)
        except Refusal as refusal:
            if refusal.status != http.HTTPStatus.NOT_FOUND:
                raise
            return None

    def kubeconfig(self) -> Path:
        """The administrator's."""
        file, cluster = self.folder / "kubeconfig", {"server": f"https://{self.address}"}
        file.touch(0o600)
        file.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster | {"certificate-authority": str(self.ca)}}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
        return file

    def start_controllers(self) -> None:
        """Those that make and end the pods of a workload."""
        with (self.folder / "controllers.log").open("wb") as log:
            self.controllers = subprocess.Popen(
                ["kube-controller-manager", f"--kubeconfig={self.kubeconfig()}", f"--controllers={CONTROLLERS}",
                 "--leader-elect=false", "--secure-port=0"], stdout=log, stderr=log)

    def new_namespace(self) -> dict[str, str]:
        """With the account and the Role that the manual shows. It gives the settings of `fleet.kubernetes`."""
        space = f"test-{secrets.token_hex(4)}"
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": space}})
        manifests, = re.findall(r"```yaml\n(apiVersion:.*?)```", MANUAL.read_text(), re.DOTALL)
        for manifest in manifests.split("---\n"):
            kind, = re.findall(r"^kind: (\w+)", manifest, re.MULTILINE)
            self.call_as_text("POST", PATHS[kind].format(space) + "?fieldValidation=Strict", manifest)
        token_file = self.folder / f"{space}.token"
        token_file.write_text(self.new_token(space))
        return {"server": f"https://{self.address}", "namespace": space, "ca": str(self.ca),
                "token_file": str(token_file)}

    def new_token(self, space: str) -> str:
        path = PATHS["ServiceAccount"].format(space) + "/ketamux/token"
        return str(self.call("POST", path, {"spec": {}})["status"]["token"])

    def audit(self) -> list[Any]:
        """What the service accounts have asked for: an event as each request arrives, and one as its reply ends."""
        return [json.loads(line) for line in (self.folder / "audit.log").read_text().split("\n")[:-1]]

    def close(self) -> None:
        for process in filter(None, [self.controllers, self.process]):
            process.kill()
            process.wait()

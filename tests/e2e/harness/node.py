"""A stand-in for a node of Kubernetes: it runs the pods of a real API server as local processes.

It does the kubelet's part for volumes, probes, sidecars and a pod's end, and the cluster DNS's for headless Services.
A container is this machine's /usr, read-only, with the pod's volumes. It has no image, limits or network of its own:
each pod gets an address of loopback, which is put in the place of 0.0.0.0 in its command and its files.
"""

import base64
import http.client
import itertools
import json
import os
import random
import re
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from harness.servers import accepts

ANY_HOST = "0.0.0.0"
TICK = 0.3


def publish(folder, version, files):
    """As the kubelet updates a ConfigMap: each file is a link through ..data, and that one link is replaced."""
    (folder / version).mkdir()
    for name, text in files.items():
        (folder / version / name).write_text(text)
    (folder / "..next").symlink_to(version)
    (folder / "..next").rename(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / "..next").symlink_to(f"..data/{name}")
            (folder / "..next").rename(folder / name)


class Container:
    def __init__(self, pod, spec):
        self.pod, self.spec, self.log_file = pod, spec, pod.folder / f"{spec['name']}.log"
        self.process, self.pid, self.starts = None, None, 0

    def _sandbox(self, command, *flags):
        pod, node = self.pod, self.pod.node
        variables = {each["name"]: each.get("value") or pod.metadata[each["valueFrom"]["fieldRef"]["fieldPath"][9:]]
                     for each in self.spec.get("env", [])}
        variables |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(node.api.port),
                      "PATH": "/image:/usr/bin"}
        shared = {f"/image/{name}": path for name, path in node.programs.items()} | {"/etc/hosts": node.hosts} | {
            path: path for path in ["/usr", "/bin", "/lib", "/lib64", "/proc", "/etc/ld.so.cache", "/etc/host.conf"]}
        return ["bwrap", "--unshare-user", "--uid", str(self.spec["securityContext"]["runAsUser"]), "--unshare-uts",
                "--hostname", pod.name, "--clearenv", "--dev", "/dev", *flags,
                "--ro-bind", node.name_switch, "/etc/nsswitch.conf",
                *(word for inside, path in shared.items() for word in ("--ro-bind-try", path, inside)),
                *(word for name, value in variables.items() for word in ("--setenv", name, value)),
                *(word for each in self.spec.get("volumeMounts", []) for word in (
                    "--ro-bind" if each["name"] in pod.contents else "--bind", pod.folder / each["name"],
                    each["mountPath"])),
                "--remount-ro", "/",
                *(re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], word).replace(ANY_HOST, pod.address)
                  for word in command)]

    def start(self):
        command = self.spec.get("command", [self.spec["name"]]) + self.spec.get("args", [])
        reader, writer = os.pipe()
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(self._sandbox(command, "--info-fd", str(writer)), stdout=log, stderr=log,
                                            pass_fds=[writer], start_new_session=True)
        os.close(writer)
        with open(reader) as info:
            self.pid = json.load(info)["child-pid"]
        self.starts += 1

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def passes(self, kind):
        probe = self.spec.get(kind + "Probe")
        if not probe or not self.is_running():
            return self.is_running()
        if "exec" in probe:
            return subprocess.run(self._sandbox(probe["exec"]["command"])).returncode == 0
        if "tcpSocket" in probe:
            return accepts(probe["tcpSocket"]["port"], self.pod.address)
        port, = (each["containerPort"] for each in self.spec["ports"] if each["name"] == probe["httpGet"]["port"])
        with suppress(OSError), closing(http.client.HTTPConnection(self.pod.address, port, timeout=5)) as connection:
            connection.request("GET", probe["httpGet"]["path"])
            return connection.getresponse().status == 200
        return False

    def terminate(self):
        if self.is_running():
            os.kill(self.pid, signal.SIGTERM)

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def log(self):
        return self.log_file.read_text() if self.process else ""


class Pod:
    def __init__(self, node, document, address):
        self.node, self.address, self.metadata, self.spec = node, address, document["metadata"], document["spec"]
        self.name, self.space = self.metadata["name"], f"/api/v1/namespaces/{self.metadata['namespace']}"
        self.path, self.folder = f"{self.space}/pods/{self.name}", node.folder / f"{self.name}-{address}"
        assert all(each["restartPolicy"] == "Always" for each in self.spec.get("initContainers", []))
        self.sidecars = [Container(self, each) for each in self.spec.get("initContainers", [])]
        self.mains = [Container(self, each) for each in self.spec["containers"]]
        self.containers = {each.spec["name"]: each for each in self.sidecars + self.mains}
        self.contents, self.is_ready, self.has_ended, self.is_lost = {}, None, False, False

    def run(self):
        try:
            self.node.api.call("POST", self.path + "/binding",
                               {"metadata": {"name": self.name}, "target": {"name": "node"}})
            for volume in self.spec["volumes"]:
                (self.folder / volume["name"]).mkdir(parents=True)
            while "deletionTimestamp" not in self.metadata and not self.is_lost:
                self._update_volumes()
                self._keep_running()
                self._report(all(each.passes("readiness") for each in self.containers.values()))
                time.sleep(TICK)
            self._end()
        finally:
            for container in self.containers.values():
                container.kill()
            self.has_ended = True
        self.node.api.find("DELETE", self.path, {"gracePeriodSeconds": 0,
                                                 "preconditions": {"uid": self.metadata["uid"]}})

    def _files_of(self, volume):
        api = self.node.api
        if "configMap" in volume:
            found = api.find("GET", f"{self.space}/configmaps/{volume['configMap']['name']}")
            return found and {name: text.replace(ANY_HOST, self.address) for name, text in found["data"].items()}
        if "secret" in volume:
            found = api.find("GET", f"{self.space}/secrets/{volume['secret']['secretName']}")
            return found and {name: base64.b64decode(text).decode() for name, text in found["data"].items()}
        if "projected" in volume and volume["name"] not in self.contents:  # for the service account
            owner = {"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": self.metadata["uid"]}
            reply = api.call("POST", f"{self.space}/serviceaccounts/{self.spec['serviceAccountName']}/token",
                             {"spec": {"boundObjectRef": owner}})
            texts = {"serviceAccountToken": reply["status"]["token"], "configMap": api.ca.read_text(),
                     "downwardAPI": self.metadata["namespace"]}
            return {item["path"]: texts[kind] for source in volume["projected"]["sources"]
                    for kind, settings in source.items() for item in settings.get("items", [settings])}
        return None

    def _update_volumes(self):
        for volume in self.spec["volumes"]:
            if (files := self._files_of(volume)) and files != self.contents.get(volume["name"]):
                self.contents[volume["name"]] = files
                publish(self.folder / volume["name"], f"..{time.monotonic_ns()}", files)

    def _keep_running(self):
        for container in self.containers.values():
            if not container.is_running():
                container.kill()
                container.start()
            if container in self.sidecars and not container.passes("startup"):
                return

    def _report(self, is_ready):
        if is_ready != self.is_ready:
            ready = {"type": "Ready", "status": str(is_ready), "lastTransitionTime": "2020-01-01T00:00:00Z"}
            self.node.api.find("PATCH", self.path + "/status", {"status": {"phase": "Running", "conditions": [ready]}})
        self.is_ready = is_ready

    def _end(self):
        """A sidecar gets its TERM when the other containers have ended."""
        self._report(False)
        deadline = time.monotonic() + self.spec["terminationGracePeriodSeconds"]
        for group in [] if self.is_lost else [self.mains, self.sidecars]:
            for container in group:
                container.terminate()
            while any(each.is_running() for each in group) and time.monotonic() < deadline and not self.is_lost:
                time.sleep(TICK / 10)


class Node:
    """`programs` gives the path of each that the images would have. It runs the pods of one namespace."""

    def __init__(self, api, space, dns, folder, programs):
        self.api, self.space, self.dns, self.folder, self.programs = api, space, dns, folder, programs
        self.hosts, self.name_switch = folder / "pod-hosts", folder / "nsswitch.conf"
        self.hosts.touch()
        self.name_switch.write_text("hosts: files\n")  # so that no pod asks this machine's name servers
        network = f"127.{random.randrange(1, 255)}.{random.randrange(255)}"
        self.addresses = (f"{network}.{number}" for number in itertools.count(1))
        self.all_pods, self.records, self.is_closing = {}, None, threading.Event()
        self.threads = ThreadPoolExecutor(64)
        self.jobs = [self.threads.submit(self._run)]

    def pods(self, component):
        """Those that have not ended, by name. It raises what has gone wrong in any thread."""
        for job in self.jobs:
            if job.done():
                job.result()
        return sorted((pod for pod in list(self.all_pods.values()) if not pod.has_ended
                       and pod.metadata["labels"].get("app.kubernetes.io/component") == component),
                      key=lambda pod: pod.name)

    def _run(self):
        while not self.is_closing.wait(TICK):
            documents = self.api.call("GET", f"/api/v1/namespaces/{self.space}/pods")["items"]
            for document in documents:
                if (uid := document["metadata"]["uid"]) not in self.all_pods:
                    self.all_pods[uid] = Pod(self, document, next(self.addresses))
                    self.jobs.append(self.threads.submit(self.all_pods[uid].run))
                self.all_pods[uid].metadata = document["metadata"]
            self._publish_names([self.all_pods[each["metadata"]["uid"]] for each in documents])

    def _publish_names(self, pods):
        options, lines = [], []
        for service in self.api.call("GET", f"/api/v1/namespaces/{self.space}/services")["items"]:
            spec, domain = service["spec"], f"{service['metadata']['name']}.{self.space}.svc.cluster.local"
            for pod in pods if spec["clusterIP"] == "None" else []:
                if spec["selector"].items() <= pod.metadata["labels"].items() and (
                        pod.is_ready or spec.get("publishNotReadyAddresses")):
                    lines.append(f"{pod.address} {domain}\n")
                    if pod.spec.get("subdomain") == service["metadata"]["name"]:
                        host = f"{pod.spec['hostname']}.{domain}"
                        options.append(f"--host-record={host},{pod.address}")
                        options += [f"--srv-host=_{port['name']}._tcp.{domain},{host},{port['port']}"
                                    for port in spec["ports"]]
        random.shuffle(lines)  # as the cluster's DNS does
        with self.hosts.open("r+") as file:
            file.writelines(lines)
            file.truncate()
        if options != self.records:
            self.records = options
            self.dns.kill()
            self.dns.start(*options)

    def close(self):
        self.is_closing.set()
        self.jobs[0].exception()
        for pod in self.all_pods.values():
            pod.is_lost = True
        self.threads.shutdown()

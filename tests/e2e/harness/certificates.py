"""An authority of the tests' own, by the openssl command."""

import itertools
import ssl
import subprocess


def _openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


class Authority:
    NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]

    def __init__(self, folder):
        self.folder, self.serials = folder, itertools.count(1)
        self.file, self.key = str(folder / "ca.pem"), str(folder / "ca.key")
        _openssl("req", "-x509", *self.NEW_KEY, "-keyout", self.key, "-out", self.file, "-subj", f"/O={folder.name}")
        self.local = self.issue()

    def issue(self, names="IP:127.0.0.1,DNS:localhost", days=10, subject="", usage="serverAuth,clientAuth"):
        """The keys `cert` and `key` of a config."""
        serial = next(self.serials)
        cert, key, request = (str(self.folder / f"{serial}.{kind}") for kind in ("pem", "key", "csr"))
        _openssl("req", *self.NEW_KEY, "-keyout", key, "-out", request, "-subj", f"/O=test {serial}{subject}",
                 "-addext", f"subjectAltName={names}", "-addext", f"extendedKeyUsage={usage}")
        _openssl("x509", "-req", "-in", request, "-CA", self.file, "-CAkey", self.key, "-set_serial", serial,
                 "-days", days, "-copy_extensions", "copy", "-out", cert)
        return {"cert": cert, "key": key}

    def client_context(self, pair=None):
        context = ssl.create_default_context(cafile=self.file)
        if pair:
            context.load_cert_chain(pair["cert"], pair["key"])
        return context

    def memcached_options(self, pair=None, asks_for_certificate=False):
        pair = pair or self.local
        asking = f",ssl_verify_mode=2,ssl_ca_cert={self.file}" if asks_for_certificate else ""
        return ["-Z", "-o", f"ssl_chain_cert={pair['cert']},ssl_key={pair['key']}{asking}"]

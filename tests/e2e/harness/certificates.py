"""An authority of the tests' own, by the openssl command."""

import itertools
import ssl
import subprocess
import time


def _openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


class Authority:
    NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]

    def __init__(self, folder):
        self.folder, self.serials = folder, itertools.count(1)
        self.file, self.key = str(folder / "ca.pem"), str(folder / "ca.key")
        _openssl("req", "-x509", *self.NEW_KEY, "-keyout", self.key, "-out", self.file, "-subj", f"/O={folder.name}",
                 "-addext", "keyUsage=keyCertSign")
        self.local = self.issue()

    def issue(self, names="IP:127.0.0.1,DNS:localhost", days=10, subject="", usage="serverAuth,clientAuth", ends=None):
        """The keys `cert` and `key` of a config. With 0 days or fewer, it has expired. `ends` is a date instead."""
        serial = next(self.serials)
        cert, key, request = (str(self.folder / f"{serial}.{kind}") for kind in ("pem", "key", "csr"))
        _openssl("req", *self.NEW_KEY, "-keyout", key, "-out", request, "-subj", f"/O=test {serial}{subject}",
                 "-addext", f"subjectAltName={names}", "-addext", f"extendedKeyUsage={usage}")
        if ends:
            self._sign_until(ends, request, cert)
            return {"cert": cert, "key": key}
        _openssl("x509", "-req", "-in", request, "-CA", self.file, "-CAkey", self.key, "-set_serial", serial,
                 "-days", max(days, 0), "-copy_extensions", "copy", "-out", cert)
        return {"cert": cert, "key": key}

    def _sign_until(self, ends, request, cert):
        """Before OpenSSL 3.4, only this command takes a time of day."""
        (self.folder / "index").write_text("")
        settings = self.folder / "ca.cnf"
        settings.write_text(f"[ca]\ndefault_ca=own\n[own]\ndatabase={self.folder}/index\nnew_certs_dir={self.folder}\n"
                            "rand_serial=yes\ndefault_md=sha256\npolicy=any\n[any]\norganizationName=supplied\n")
        _openssl("ca", "-batch", "-config", settings, "-cert", self.file, "-keyfile", self.key, "-in", request,
                 "-out", cert, "-enddate", time.strftime("%Y%m%d%H%M%SZ", time.gmtime(ends)))

    def client_context(self, pair=None):
        context = ssl.create_default_context(cafile=self.file)
        if pair:
            context.load_cert_chain(pair["cert"], pair["key"])
        return context

    def memcached_options(self, pair=None, asks_for_certificate=False):
        pair = pair or self.local
        asking = f",ssl_verify_mode=2,ssl_ca_cert={self.file}" if asks_for_certificate else ""
        return ["-Z", "-o", f"ssl_chain_cert={pair['cert']},ssl_key={pair['key']}{asking}"]

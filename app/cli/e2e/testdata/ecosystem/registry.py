"""A registry for npm, Go, pip, cargo and Maven, with one small package for each.

It prints its address, and then each request. It also serves as an HTTP proxy for
any host name, because Go and Java never send a loopback address to a proxy.
"""
import base64
import hashlib
import http.server
import io
import json
import pathlib
import tarfile
import urllib.parse
import zipfile

MAVEN_REPOSITORY = pathlib.Path("/usr/share/maven-repo")
WHEELS = pathlib.Path("/usr/share/python-wheels")


def tar(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def npm(base):
    for name in "half", "added-inside", "added-outside":
        manifest = {"name": name, "version": "1.0.0"}
        package = tar({"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 21;"})
        path = f"/npm/{name}/-/{name}-1.0.0.tgz"
        manifest["dist"] = {
            "tarball": base + path,
            "shasum": hashlib.sha1(package).hexdigest(),
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode(),
        }
        yield path, package
        yield f"/npm/{name}", json.dumps({
            "name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest},
            "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
        })


def go():
    module = "module example.test/half\n"
    yield "/go/example.test/half/@v/v1.0.0.info", '{"Version": "v1.0.0"}'
    yield "/go/example.test/half/@v/v1.0.0.mod", module
    yield "/go/example.test/half/@v/v1.0.0.zip", zipped({
        "example.test/half@v1.0.0/go.mod": module,
        "example.test/half@v1.0.0/half.go": "package half\n\nconst Value = 21\n",
    })


def pip():
    wheels = {path.name: path.read_bytes() for path in WHEELS.glob("*.whl")}
    wheels["half-1.0.0-py3-none-any.whl"] = zipped({
        "half.py": "VALUE = 21\n",
        "half-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: half\nVersion: 1.0.0\n",
        "half-1.0.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "half-1.0.0.dist-info/RECORD": "",
    })
    for name, wheel in wheels.items():
        yield f"/pip/files/{name}", wheel
        yield f"/pip/{name.split('-')[0]}/", f'<!DOCTYPE html><a href="/pip/files/{name}">{name}</a>'


def cargo(base):
    crate = tar({
        "half-1.0.0/Cargo.toml": '[package]\nname = "half"\nversion = "1.0.0"\nedition = "2021"\n',
        "half-1.0.0/src/lib.rs": "pub const VALUE: u32 = 21;\n",
    })
    yield "/cargo/config.json", json.dumps({"dl": base + "/cargo/files/{crate}.crate"})
    yield "/cargo/files/half.crate", crate
    yield "/cargo/ha/lf/half", json.dumps({
        "name": "half", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest(),
    })


def maven(path):
    """Debian's packages hold Maven's plugins and JUnit, without checksums."""
    file = MAVEN_REPOSITORY / path.removeprefix("/maven/").removesuffix(".sha1")
    if not path.startswith("/maven/") or ".." in path or not file.is_file():
        return None
    return hashlib.sha1(file.read_bytes()).hexdigest() if path.endswith(".sha1") else file.read_bytes()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = urllib.parse.urlsplit(self.path).path
        body = documents.get(path) or maven(path) or b""
        body = body.encode() if isinstance(body, str) else body
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=3600")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        print(self.requestline, flush=True)


# This address is no "localhost" to a sandbox, which reaches it through the proxy like a distant host.
server = http.server.ThreadingHTTPServer(("127.0.0.2", 0), Handler)
address = "http://%s:%d" % server.server_address
documents = dict([*npm(address), *go(), *pip(), *cargo(address)])
print(address, flush=True)
server.serve_forever()

"""Private certificates for TLS. Nothing trusts them but the servers and clients of one run."""

import functools
from pathlib import Path

from pipeline.servers.command import LOOPBACK

# sysbench 1.0 takes no paths for these, and looks for the three names in its working folder.
AUTHORITY, CLIENT_CERTIFICATE, CLIENT_KEY = "cacert.pem", "client-cert.pem", "client-key.pem"
FOR_CLIENTS = (AUTHORITY, CLIENT_CERTIFICATE, CLIENT_KEY)
_SERVER_CERTIFICATE, _SERVER_KEY = "server-cert.pem", "server-key.pem"


def install(folder: Path, host: str = LOOPBACK) -> list[str]:
    """Write them into a server's private folder, and give the options that make it use them."""
    for name, content in _made(host).items():
        (folder / name).touch(0o600)
        (folder / name).write_bytes(content)
    named = {"ca": AUTHORITY, "cert": _SERVER_CERTIFICATE, "key": _SERVER_KEY}
    return [f"--ssl-{option}={folder / name}" for option, name in named.items()]


@functools.cache
def _made(host: str) -> dict[str, bytes]:
    """One set for all variants. The keys are RSA with 2,048 bits, like those that MySQL makes."""
    import trustme

    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    server, client = (
        authority.issue_cert(name, common_name=name, key_type=trustme.KeyType.RSA)
        for name in (host, "client")
    )
    return {
        AUTHORITY: authority.cert_pem.bytes(),
        _SERVER_CERTIFICATE: server.cert_chain_pems[0].bytes(),
        _SERVER_KEY: server.private_key_pem.bytes(),
        CLIENT_CERTIFICATE: client.cert_chain_pems[0].bytes(),
        CLIENT_KEY: client.private_key_pem.bytes(),
    }

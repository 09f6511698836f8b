"""TLS and API keys, through a loopback proxy that ends TLS in front of the test's own servers."""

import asyncio
import ipaddress
import ssl
import threading
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import ebbtide
from tests.support.installation import WAIT_S


def certificate(name, key, issuer_key, extension):
    now = datetime.now(UTC)
    names = [x509.Name.from_rfc4514_string(f"CN={each}") for each in ("test CA", name)]
    builder = x509.CertificateBuilder(*names, key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(now - timedelta(hours=1)).not_valid_after(now + timedelta(days=1))
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    builder = builder.add_extension(
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False
    )
    for each in extension:
        builder = builder.add_extension(each, critical=True)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority = [x509.BasicConstraints(True, None), x509.KeyUsage(*[False] * 5, True, False, False, False)]
    loopback = [x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])]
    (folder / "ca.pem").write_bytes(certificate("test CA", ca_key, ca_key, authority))
    (folder / "cert.pem").write_bytes(certificate("loopback", key, ca_key, loopback))
    (folder / "key.pem").write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    )
    return folder


@pytest.fixture(scope="module")
def secured(servers, pki):
    """Settings that reach Qdrant over TLS, and Temporal over mutual TLS."""

    async def copy(reader, writer):
        try:
            while data := await reader.read(65_536):
                writer.write(data)
        finally:
            writer.close()

    async def listen(address, protocol, verify):
        async def relay(reader, writer):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", address.rpartition(":")[2])
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki / "ca.pem")
        context.load_cert_chain(pki / "cert.pem", pki / "key.pem")
        context.set_alpn_protocols([protocol])
        context.verify_mode = verify
        server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
        return f"127.0.0.1:{server.sockets[0].getsockname()[1]}"

    runner, done = asyncio.Runner(), asyncio.Event()
    qdrant = runner.run(listen(servers["qdrant_url"], "http/1.1", ssl.CERT_NONE))
    temporal = runner.run(listen(servers["temporal_url"], "h2", ssl.CERT_REQUIRED))
    relaying = threading.Thread(target=runner.run, args=[done.wait()], daemon=True)
    relaying.start()
    yield {
        "qdrant_url": f"https://{qdrant}",
        "qdrant_ca_file": pki / "ca.pem",
        "temporal_url": temporal,
        "temporal_api_key": "a-key",
        "temporal_ca_file": pki / "ca.pem",
        "temporal_cert_file": pki / "cert.pem",
        "temporal_key_file": pki / "key.pem",
    }
    runner.get_loop().call_soon_threadsafe(done.set)
    relaying.join()
    runner.close()


def test_a_write_and_a_retraction_go_through_over_tls(install, secured):
    site = install(**secured)
    site.start_worker()
    memory = site.scope()
    said = memory.remember("Sent over TLS", kind="episodic")
    memory.settle(WAIT_S)

    assert memory.retract(said).wait(WAIT_S).stores["qdrant"].erased == 1


def test_a_server_from_an_unknown_authority_is_not_trusted(shared, secured):
    session = shared.new_client(**secured | {"qdrant_ca_file": None, "temporal_ca_file": None})._session

    for attempt in (session.runtime().vectors.ping, session.dispatcher.count_workers):
        with pytest.raises(ebbtide.Unavailable):
            attempt()

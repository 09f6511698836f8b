"""A private authority, with one certificate for the servers and one for Temporal's clients."""

from tests.production.programs import from_the_local_stack

CLIENT = "ebbtide"


def issue(host):
    def make(name, subject, *extensions, signer=("-CA", "ca.pem", "-CAkey", "ca.key")):
        host.run(
            *(from_the_local_stack("openssl"), "req", "-x509", "-noenc", "-days", 2, *signer),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={subject}"),
            *("-out", f"{name}.pem", "-keyout", f"{name}.pem.key" if signer else f"{name}.key"),
            *(word for each in extensions for word in ("-addext", each)),
        )

    make("ca", "authority", "keyUsage=critical,keyCertSign", signer=())
    make("server", "server", "basicConstraints=CA:false", "subjectAltName=IP:127.0.0.1,DNS:temporal.internal")
    make("client", CLIENT, "basicConstraints=CA:false", "extendedKeyUsage=clientAuth")

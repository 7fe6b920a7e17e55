"""The fleet's own certificate authority.

Its certificates are valid from 1950 to 9999, since a gateway may wake up in 1970. A gateway is shut
out by taking its name off the broker's list of rights, not by a date.
"""

import ipaddress
from dataclasses import dataclass
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_PEM = serialization.Encoding.PEM
_ALWAYS = (datetime(1950, 1, 1), datetime(9999, 12, 31, 23, 59, 59))
_USES = "digital_signature content_commitment key_encipherment data_encipherment key_agreement"
_USES += " key_cert_sign crl_sign encipher_only decipher_only"


@dataclass(frozen=True)
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    @classmethod
    def new_authority(cls) -> "Identity":
        return _issue("Tocsin fleet", None, [])

    @classmethod
    def from_pem(cls, content: bytes) -> "Identity":
        key = serialization.load_pem_private_key(content, None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return cls(key, x509.load_pem_x509_certificate(content))

    @property
    def public_pem(self) -> bytes:
        return self.certificate.public_bytes(_PEM)

    @property
    def pem(self) -> bytes:
        form, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return self.key.private_bytes(_PEM, form, plain) + self.public_pem

    def for_broker(self, host: str) -> bytes:
        try:
            name: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        return _issue("broker", self, [use, x509.SubjectAlternativeName([name])]).pem

    def for_client(self, user: str) -> bytes:
        """Not good for a server, so that a stolen gateway cannot pose as the broker."""
        use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return _issue(user, self, [use]).pem + self.public_pem


def _issue(name: str, issuer: Identity | None, extensions: list[x509.ExtensionType]) -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    signer, signed_by = (issuer.key, issuer.certificate.subject) if issuer else (key, subject)
    use = "digital_signature" if issuer else "key_cert_sign"
    builder = (
        x509.CertificateBuilder(
            signed_by, subject, key.public_key(), x509.random_serial_number(), *_ALWAYS
        )
        .add_extension(x509.BasicConstraints(not issuer, None if issuer else 0), critical=True)
        .add_extension(x509.KeyUsage(**{u: u == use for u in _USES.split()}), critical=True)
    )
    own_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    signer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    for extension in (*extensions, own_id, signer_id):
        builder = builder.add_extension(extension, critical=False)
    return Identity(key, builder.sign(signer, hashes.SHA256()))

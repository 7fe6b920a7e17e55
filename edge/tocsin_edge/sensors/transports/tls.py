"""TLS settings from a connection's `ca_file`, `cert_file` and `key_file`."""

import ssl

from tocsin_edge.sensors.transports.base import Connection


def tls_context(connection: Connection, purpose: ssl.Purpose) -> ssl.SSLContext:
    """Raises OSError, naming the file, if one cannot be used."""
    for path in filter(None, (connection.ca_file, connection.cert_file, connection.key_file)):
        path.open("rb").close()
    try:
        context = ssl.create_default_context(purpose, cafile=connection.ca_file)
    except ssl.SSLError:
        raise OSError(f"{connection.ca_file}: it holds no certificate in PEM form") from None
    if connection.cert_file:
        try:
            context.load_cert_chain(connection.cert_file, connection.key_file, password="")
        except ssl.SSLError:
            raise OSError(
                f"{connection.cert_file}: not a PEM certificate with its key; give the key, "
                "with no passphrase, in the same file or as key_file"
            ) from None
    return context

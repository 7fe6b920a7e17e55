"""Commands that make keys and sign with them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tocsin import progress
from tocsin.cli.options import Json, Names, Output, RunFolder, report

Key = Annotated[Path, Option(metavar="NAME.key", help="the signing key")]
Version = Annotated[int | None, Option(metavar="N", help="default: this key's last, plus 1")]
Sites = Annotated[Names, Option("--site", metavar="NAME", help="only for this gateway or group")]


def keygen(
    name: Annotated[Path, Argument(metavar="NAME")],
    passphrase: Annotated[bool, Option("--passphrase", help="ask for one to lock it")] = False,
    as_json: Json = False,
) -> None:
    """Write a signing key, NAME.key, and its public half, NAME.pub."""
    from tocsin.deploy.signing import generate_key

    private, public = generate_key(name, passphrase)
    text = f"Keep {private} secret. Copy {public} to each gateway, and list it in trusted_keys."
    report(as_json, text, private=private, public=public)


def bundle(
    run: RunFolder,
    key: Key,
    output: Output,
    version: Version = None,
    sites: Sites = None,
    onnx: Annotated[bool, Option("--onnx", help="add the model for the ONNX engine")] = False,
    as_json: Json = False,
) -> None:
    """Sign a run's model into one file that any gateway can install."""
    from tocsin import runs
    from tocsin.deploy.bundle import bundle, load_run

    load = load_run
    if runs.is_quake(run):
        from tocsin.quake.bundle import load_quake_run

        load = load_quake_run

    with progress.on_terminal() as show:
        show("Building for each processor", 0.0)
        version = bundle(run, key, output, version, onnx, sites or (), load)
    size = output.stat().st_size
    text = f"Wrote {output}: version {version}, {size / 1000:.0f} kB."
    report(as_json, text, version=version, bytes=size)


def rekey(
    key: Annotated[Path, Option(metavar="NAME.key", help="a key that is trusted now, or a spare")],
    trust: Annotated[list[Path], Option(metavar="NAME.pub", help="a key to trust from now on")],
    output: Output,
    version: Version = None,
    sites: Sites = None,
    as_json: Json = False,
) -> None:
    """Sign an order that replaces the keys which gateways trust."""
    from tocsin.deploy.signing import Signing, rekey

    rekey(signing := Signing(key, version, sites or ()), trust, output)
    only = ", ".join(map(str, trust))
    text = f"Wrote {output}. A gateway that installs it trusts only {only}, and its spares."
    report(as_json, text, version=signing.version, trusts=trust)


COMMANDS = (keygen, bundle, rekey)

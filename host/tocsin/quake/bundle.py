"""An earthquake run as a signed bundle, which a gateway installs beside its flood model."""

from collections.abc import Sequence
from pathlib import Path

from tocsin.deploy.bundle import model_parts
from tocsin.deploy.signing import Signing
from tocsin.quake.run import load
from tocsin.records.writing import refuse_overwriting
from tocsin_edge.base.files import write_atomically
from tocsin_edge.bundles.manifest import QuakeManifest


def bundle(
    folder: Path,
    key: Path,
    output: Path,
    version: int | None = None,
    onnx: bool = False,
    sites: Sequence[str] = (),
) -> int:
    """Write a signed bundle, and return its version."""
    signing = Signing(key, version, sites)
    refuse_overwriting(output, [key, key.with_suffix(".pub"), *folder.glob("*")])
    run, model = load(folder)
    manifest = QuakeManifest(
        version=0,
        description=run.description,
        tolerance=model.evidence.tolerance,
        definition=run.definition,
        inputs=len(model.features),
        limit=run.thresholds.limit,
        expected=run.thresholds.expected,
        confidence=run.thresholds.confidence,
    )
    write_atomically(output, signing.seal(manifest, model_parts(model, onnx)))
    return signing.version

"""An earthquake run's part of a bundle, which a gateway installs beside its flood model."""

from pathlib import Path

from tocsin.quake.run import load
from tocsin_edge.bundles.manifest import QuakeManifest
from tocsin_firmware.model import CompiledModel


def load_quake_run(folder: Path) -> tuple[QuakeManifest, CompiledModel]:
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
    return manifest, model

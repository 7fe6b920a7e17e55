"""Loads what is installed. A stored bundle's signature is checked again at every load."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from tocsin_edge.base.errors import TocsinError, describe, located
from tocsin_edge.bundles.ledger import InstalledModel, Ledger
from tocsin_edge.bundles.loading import LoadedModel, self_test
from tocsin_edge.bundles.manifest import Grader, Manifest
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.config import Config, Site
from tocsin_edge.inference.predictors import Predict

if TYPE_CHECKING:
    from tocsin_edge.bundles.format import Bundle

Failures = Mapping[str, Mapping[str, str]]  # for each file, each engine that failed and how


def load_entry(
    config: Config, ledger: Ledger, entry: InstalledModel, failures: Failures
) -> tuple[LoadedModel, list[str]]:
    """The model, and the crashes that it has had on better engines."""
    site, failed = config.gateway, failures.get(entry.file, {})
    with located(ModelStorage(site.state_dir).folder / entry.file):
        proven = self_test(partial(_verified, site, ledger, entry), site.engine, failed)
        assert isinstance(proven.manifest, Manifest)
        if mismatches := config.mismatches(proven.manifest.spec):
            raise TocsinError(mismatches[0])
    return proven.load(site.engine, entry), proven.problems if proven.crashed else [
        *failed.values()
    ]


def load_installed(
    config: Config, failures: Failures | None = None
) -> tuple[LoadedModel | None, str | None]:
    """The newest model that works, and what is wrong with it or with any newer one."""
    try:
        ledger = ModelStorage(config.gateway.state_dir).read()
    except TocsinError as error:
        return None, str(error)
    model, problems = None, list[str]()
    for entry in ledger.models:
        try:
            model, crashes = load_entry(config, ledger, entry, failures or {})
            problems += crashes
            break
        except (TocsinError, OSError) as error:
            problems.append(describe(error))
    return model, "; ".join(problems) or None


def load_grader(config: Config) -> tuple[Grader, Predict]:
    site, shelf = config.gateway, ModelStorage(config.gateway.state_dir)
    ledger = shelf.read()
    if ledger.grader is None:
        raise TocsinError("no damage model is installed; install one with `tocsin-edge install`")
    with located(shelf.folder / ledger.grader.file):
        proven = self_test(partial(_verified, site, ledger, ledger.grader), site.engine, {})
    assert isinstance(proven.manifest, Grader)
    return proven.manifest, proven.predictor()


def _verified(site: Site, ledger: Ledger, entry: InstalledModel) -> "Bundle":
    from tocsin_edge.bundles.format import verify
    from tocsin_edge.bundles.keys import public_key, read_public_key

    keys = [read_public_key(path) for path in site.trusted_keys]
    keys += [public_key(bytes.fromhex(key)) for key in ledger.once_trusted]
    bundle = verify((ModelStorage(site.state_dir).folder / entry.file).read_bytes(), keys)
    if not bundle.digest.startswith(entry.digest):
        raise TocsinError("it is not the bundle that was installed; install that again")
    return bundle

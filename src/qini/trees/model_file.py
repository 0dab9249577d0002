"""A model as versioned JSON. Reading one runs no code, and checks all that the compiled loops rely on."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qini.core import __version__
from qini.core.errors import InputError
from qini.data.drafts import save_text
from qini.trees.binning import MAX_BINS, Binning, Feature
from qini.trees.estimator import UpliftModel
from qini.trees.fitting import FitReport
from qini.trees.model import Model
from qini.trees.predictor import ALL_BINS, MAX_DEPTH, NODE, Predictor, Trees
from qini.trees.tree import UpliftTree
from qini.uplift.policy import SCORE, CutOff, Policy, from_format_1
from qini.uplift.shift import PERCENTS

KIND = "qini model"
FORMAT = 2
MAX_BYTES = 10**9


def save(fitted: FitReport | Model | UpliftModel, path: str | os.PathLike[str]) -> None:
    """Write a fitted tree or forest, or what `fit` returned. The file is replaced only once it is whole."""
    text = to_json(fitted)
    if len(text) > MAX_BYTES:
        raise InputError(f"The model would take over {MAX_BYTES // 10**9} GB. Fit fewer or shallower trees.")
    save_text(path, text)


def load(path: str | os.PathLike[str]) -> Model:
    """Read what `save` or `qini fit` wrote."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    way_out = "Give a file as `qini fit --model` or `qini.trees.save` wrote it."
    try:
        stored = json.loads(content) if len(content) <= MAX_BYTES else None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is damaged, or is not a model: it is not whole JSON. {way_out}") from None
    if not isinstance(stored, dict) or stored.get("kind") != KIND:
        raise InputError(f"{path} is not a model. {way_out}")
    if isinstance(stored.get("format"), int) and stored["format"] > FORMAT:
        raise InputError(f"{path} is from a newer qini, {stored.get('version')}. Upgrade to read it.")
    try:
        _require(stored["format"] in (1, FORMAT), "its format is unknown")
        _require(stored["sha256"] == checksum(stored["model"]), "it has changed since it was written")
        return _model(stored["model"], stored["format"])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause}. {way_out}") from None


def to_json(fitted: FitReport | Model | UpliftModel) -> str:
    model = _as_model(fitted)
    binning = model.uplift.binning
    body = {
        "features": list(map(asdict, binning.features)),
        "by_name": binning.by_name,
        "policy": model.policy and asdict(model.policy),
        "rules": model.rules,
        "numbering": model.numbering and _stored(model.numbering),
        "uplift": _stored(model.uplift),
    }
    head = {"kind": KIND, "format": FORMAT, "version": __version__, "sha256": checksum(body)}
    return json.dumps(head | {"model": body}, separators=(",", ":")) + "\n"


def checksum(body: Any) -> str:
    """Hash the content, so that indenting the file or changing its line ends does no harm."""
    text = json.dumps(body, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _as_model(fitted: Any) -> Model:
    if isinstance(fitted, FitReport | Model):
        return fitted if isinstance(fitted, Model) else fitted.model
    if not isinstance(fitted, UpliftModel):
        raise InputError(
            f"Cannot save a {type(fitted).__name__}. Give a tree, a forest or what `fit` returned."
        )
    check_is_fitted(fitted)
    if not isinstance(fitted, UpliftTree):
        return Model(fitted.predictor_, None, [], None)
    return Model(
        fitted.predictor_, fitted.numbering_, [segment.rule for segment in fitted.segments_.segments], None
    )


def _stored(predictor: Predictor) -> dict[str, Any]:
    nodes, features = predictor.trees.nodes, predictor.binning.features
    is_leaf = nodes["child"] == np.arange(len(nodes))
    return {
        "depth": predictor.trees.depth,
        "roots": predictor.trees.roots.tolist(),
        "child": nodes["child"].tolist(),
        "feature": nodes["feature"][~is_leaf].tolist(),
        # They are text, since many readers of JSON round whole numbers this large.
        "left": [f"{bits:x}" for bits in nodes["left"][~is_leaf].tolist()],
        "value": predictor.values[is_leaf].tolist(),
        "trend": None
        if predictor.trend is None
        else [row[: feature.bins].tolist() for row, feature in zip(predictor.trend, features, strict=True)],
    }


def _model(body: dict[str, Any], format: int) -> Model:
    binning = Binning(list(map(_feature, body["features"])), bool(body["by_name"]))
    _require(len(binning.features) > 0, "it has no feature")
    numbering = None if body["numbering"] is None else _predictor(body["numbering"], binning)
    policy = None if body["policy"] is None else _policy(body["policy"], format)
    return Model(_predictor(body["uplift"], binning), numbering, list(map(str, body["rules"])), policy)


def _policy(stored: dict[str, Any], format: int) -> Policy:
    if format > 1:
        plans: dict[str, Any] = {name: CutOff.of(stored[name]) for name in ("plan", "proven_plan")}
        return Policy(**stored | plans)
    unstored = {
        "model": None if stored["threshold"] is None else SCORE,
        "reason": "It was too small to measure a plan.",
    }
    return Policy.of(from_format_1(stored | unstored, stored["share_asked_for"]), {})


def _feature(stored: dict[str, Any]) -> Feature:
    feature = Feature(**stored)
    is_whole = isinstance(feature.name, str) and (feature.edges is None) != (feature.categories is None)
    _require(is_whole and feature.bins <= MAX_BINS, "a feature's bins are wrong")
    _require(feature.matched_by in ("value", "text", "text or code"), "a feature's categories are wrong")
    _require(np.array(feature.edges or [], float).ndim == 1, "a feature's edges are wrong")
    marks = feature.percentiles
    _require(marks is None or np.array(marks, float).shape == PERCENTS.shape, "a feature's range is wrong")
    return feature


def _predictor(stored: dict[str, Any], binning: Binning) -> Predictor:
    child, roots, feature = (
        np.array(stored[name], np.int64).ravel() for name in ("child", "roots", "feature")
    )
    is_leaf = child == np.arange(len(child))
    for places, count in (
        (child[~is_leaf], len(child) - 1),
        (roots, len(child)),
        (feature, len(binning.features)),
    ):
        _require(((places >= 0) & (places < count)).all(), "a tree points outside itself")
    _require(len(roots) > 0 and stored["depth"] in range(MAX_DEPTH + 1), "its trees' sizes are wrong")
    nodes, values = np.zeros(len(child), NODE), np.zeros(len(child))
    nodes["child"], nodes["left"], values[is_leaf] = child, ALL_BINS, stored["value"]
    nodes["feature"][~is_leaf] = feature
    nodes["left"][~is_leaf] = np.array([int(bits, 16) for bits in stored["left"]], np.uint64)
    trend = None
    if stored["trend"] is not None:
        trend = np.zeros((len(binning.features), MAX_BINS))
        for row, binned, values_by_bin in zip(trend, binning.features, stored["trend"], strict=True):
            row[: binned.bins] = values_by_bin
    return Predictor(binning, Trees(nodes, roots.astype(np.uint32), int(stored["depth"])), values, trend)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)

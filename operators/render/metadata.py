"""Giving a frame its own metadata, although Cycles has traced later ones since."""

from dataclasses import dataclass
from typing import Any

from ..cycles.tracer import Overrides, Tracer
from . import sampling

_MATTES = ("object", "material", "asset")


@dataclass(frozen=True)
class Traced:
    samples: int
    names: frozenset[tuple[str, ...]]
    """Whatever Cryptomatte's manifests list, if there are any."""


def note(tracer: Tracer, *, in_subpixels: bool) -> Traced:
    """Of the frame that the tracer is at."""
    count = sampling.traced_samples if in_subpixels else sampling.layer_samples
    has_mattes = any(getattr(tracer.layer, f"use_pass_cryptomatte_{each}") for each in _MATTES)
    names = _names(tracer.depsgraph) if has_mattes else frozenset()
    return Traced(count(tracer.depsgraph.scene_eval, tracer.layer), names)


def restore(tracer: Tracer, number: int, noted: dict[int, Traced], overrides: Overrides) -> None:
    """It may overwrite the passes: a manifest cannot be read back, only made again by a trace."""
    own = noted[number]
    if tracer.traced is not None and noted[tracer.traced].names != own.names:
        tracer.visit(number)
        one_sample = {**overrides.scene, "samples": 1, "use_layer_samples": "IGNORE"}
        tracer.trace(Overrides(one_sample, overrides.layer))
    field = f"cycles.{tracer.layer.name}.samples"
    tracer.engine.get_result().stamp_data_add_field(field, str(own.samples))


def _names(depsgraph: Any) -> frozenset[tuple[str, ...]]:
    materials: dict[tuple[str, str], tuple[str, ...]] = {}
    for instance in depsgraph.object_instances:
        thing = instance.object
        if (key := (thing.name, thing.data.name if thing.data else "")) not in materials:
            materials[key] = tuple(slot.name for slot in thing.material_slots)
    return frozenset((name, *slots) for (name, _), slots in materials.items())

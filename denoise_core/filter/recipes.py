"""Which network and which encoding each kind of image gets."""

from dataclasses import dataclass, replace
from typing import Literal

from ..backends.protocol import Encoding, Image, Transfer
from ..errors import QuellError
from ..monitor import Monitor
from ..network.catalogue import color_family, sized
from ..network.graph import Network
from ..options import Options
from .picture import Kind
from .runner import Runner

Size = Literal["small", "base", "large"]
_INPUTS = {3: "one image", 6: "colour and albedo", 9: "colour, albedo and normal"}


@dataclass(frozen=True)
class Recipe:
    network: Network
    encoding: Encoding
    automatic_exposure: bool = False
    runs: int = 1
    """How many mirrored runs are averaged."""
    interleaved: bool = False
    """Whether the four pictures of every second row and column are denoised first. That removes
    noise which neighbouring pixels share."""

    @property
    def cost(self) -> float:
        return self.network.cost * self.runs

    def exposed_for(self, runner: Runner, main: Image) -> "Recipe":
        """Return this recipe with its exposure fixed from `main`, for other images to share."""
        if not self.automatic_exposure:
            return self
        encoding = replace(self.encoding, scale=runner.backend.exposure(main))
        return replace(self, encoding=encoding, automatic_exposure=False)

    def apply(
        self, runner: Runner, sources: list[Image], monitor: Monitor, target: Image | None = None
    ) -> Image:
        if target is None:
            target = runner.backend.empty(sources[0].shape)
        encoding = self.exposed_for(runner, sources[0]).encoding
        runner.run(self.network, encoding, sources, target, monitor)
        return target


def recipe_for(runner: Runner, options: Options, kind: Kind, guides: int) -> Recipe:
    match kind:
        case Kind.COLOR | Kind.PART | Kind.SHADE:
            return color_recipe(runner, options, guides)
        case Kind.COVERAGE:
            return albedo_recipe(runner, Options(quality=options.quality))
        case Kind.ALBEDO:
            return albedo_recipe(runner, options)
        case Kind.NORMAL:
            return normal_recipe(runner, options)


def color_recipe(runner: Runner, options: Options, guides: int) -> Recipe:
    """Return the recipe for colour with no guide (0), an albedo (1), or albedo and normal (2)."""
    hdr = options.hdr is not False
    if options.lightmap == "directional":
        family, encoding = "rtlightmap_dir", Encoding(Transfer.LINEAR, signed=True)
    elif options.lightmap == "hdr":
        family, encoding = "rtlightmap_hdr", Encoding(Transfer.LOG, hdr=True)
    else:
        hdr = hdr and not options.srgb
        family = color_family(hdr=hdr, guides=guides, clean_guides=options.prefilter != "fast")
        transfer = Transfer.PU if hdr else Transfer.LINEAR if options.srgb else Transfer.SRGB
        encoding = Encoding(transfer, hdr=hdr)
    return _main_recipe(runner, options, family, encoding, inputs=3 + 3 * guides)


def albedo_recipe(runner: Runner, options: Options) -> Recipe:
    """Return the recipe that denoises an albedo pass itself."""
    transfer = Transfer.LINEAR if options.srgb else Transfer.SRGB
    return _main_recipe(runner, options, "rt_alb", Encoding(transfer), inputs=3)


def normal_recipe(runner: Runner, options: Options) -> Recipe:
    """Return the recipe that denoises a normal pass itself."""
    return _main_recipe(runner, options, "rt_nrm", Encoding(Transfer.LINEAR, signed=True), inputs=3)


def prefilter_recipes(
    runner: Runner, options: Options, guides: int, largest: Size = "large"
) -> list[Recipe]:
    """Return a recipe for each guide that is to be prefiltered.

    Options for the colour, such as its weights and input scale, do not apply to guides. The `best`
    quality takes the large networks whatever `largest` says.
    """
    if options.prefilter != "accurate":
        return []
    is_large = options.quality == "best" or (options.quality == "high" and largest == "large")
    plain = Options(quality="high" if is_large else "balanced")
    recipes = [recipe(runner, plain) for recipe in (albedo_recipe, normal_recipe)[:guides]]
    if largest == "small" and not is_large:  # Guides have no small network, but plain colour has.
        return [replace(each, network=runner.network("rt_ldr_small")) for each in recipes]
    return recipes


def _main_recipe(
    runner: Runner, options: Options, family: str, encoding: Encoding, inputs: int
) -> Recipe:
    network = runner.network(options.weights or sized(family, options.quality))
    if network.inputs != inputs:
        raise QuellError(
            f"The weights {options.weights} take {_INPUTS[network.inputs]}, "
            f"but there is {_INPUTS[inputs]}. Give weights that fit the passes."
        )
    runs = 4 if options.quality == "best" else 1
    if options.input_scale is None:
        return Recipe(network, encoding, automatic_exposure=encoding.hdr, runs=runs)
    return Recipe(network, replace(encoding, scale=options.input_scale), runs=runs)

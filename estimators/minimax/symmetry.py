"""The unitary and antiunitary maps that permute a design's effects, found from the effects."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.minimax.stopping import tick, ticking_chunks

# Maps are matched loosely and must then hold tightly. So those found are closed under products.
LOOSE, TIGHT = 1e-6, 1e-9
# Past these sizes the search for a symmetry costs more than it saves.
MAX_MARKS, MAX_PARTIAL_MAPS = 128, 20_000


@dataclass(frozen=True)
class Symmetry:
    """A group of orthogonal `maps` of coordinates. Map g takes effect i to `permutations[g, i]`."""

    maps: FloatArray
    permutations: IntArray

    @classmethod
    def trivial(cls, dim: int = 1, effects: int = 0) -> "Symmetry":
        """The group of the identity alone. Its methods take points of any dimension."""
        return cls(np.eye(dim * dim)[None], np.arange(effects)[None])

    def __len__(self) -> int:
        return len(self.maps)

    def orbits(self, coordinates: FloatArray) -> FloatArray:
        """Every image of each point, of shape (points, group, coordinates)."""
        if len(self) == 1:
            return coordinates[:, None]
        size = self.maps.shape[-1]
        return (coordinates @ self.maps.reshape(-1, size).T).reshape(-1, len(self), size)

    def canonical(self, coordinates: FloatArray) -> FloatArray:
        """The image of each point in one fundamental domain."""
        if len(self) == 1:
            return coordinates
        chosen = self.maps[(coordinates @ self._landmarks.T).argmax(axis=1)]
        return np.asarray(np.einsum("kij,kj->ki", chosen, coordinates))

    def in_domain(self, coordinates: FloatArray, margin: float) -> IntArray:
        """Which points lie in a fundamental domain, or within `margin` of it."""
        walls = self._landmarks[1:] - self._landmarks[0]
        inside = np.arange(len(coordinates))
        for wall in walls / np.linalg.norm(walls, axis=1, keepdims=True):
            inside = inside[coordinates[inside] @ wall <= margin]
        return inside

    @cached_property
    def _landmarks(self) -> FloatArray:
        """The orbit of a vector in general position: each domain is the set nearest to one."""
        return np.asarray(np.random.default_rng(0).standard_normal(self.maps.shape[-1]) @ self.maps)


@cache
def fingerprint_digits(length: int) -> IntArray:
    """Random digits whose product with a row of whole numbers names it in 64 bits."""
    return np.random.default_rng(0).integers(-(2**63), 2**63, size=(length,), dtype=np.int64)


def find_symmetry(design: Design, marks: ComplexArray | None) -> Symmetry:
    """The maps that permute the effects setting by setting, and the `marks` among themselves.

    Where the group is continuous, this is a finite subgroup. `marks=None` asks for no symmetry.
    """
    effects = len(design.effects)
    trivial = Symmetry.trivial(design.dim, effects)
    if marks is None or effects + 2 * design.dim**2 > MAX_MARKS:
        return trivial
    vectors, colours = _coloured_marks(design.effects, marks)
    basis = _spanning_rows(vectors)
    images = _matching_images(vectors, colours, basis)
    if images is None:
        return trivial
    maps = np.linalg.solve(vectors[basis], vectors[images]).swapaxes(1, 2)

    permutations = np.empty((len(maps), len(vectors)), dtype=np.int64)
    unlike = np.where(colours[:, None] == colours, 0, np.inf) + (vectors**2).sum(axis=1)
    errors = _distortions(maps)
    for part in ticking_chunks(len(maps), len(vectors) ** 2):
        moved = vectors @ maps[part].swapaxes(1, 2)
        permutations[part] = (unlike - 2 * moved @ vectors.T).argmin(axis=-1)
        missed = np.abs(moved - vectors[permutations[part]]).max(axis=(1, 2))
        errors[part] = np.maximum(errors[part], missed)
    if ((errors > TIGHT) & (errors < LOOSE)).any():
        return trivial

    permutations = permutations[:, :effects]
    setting = np.repeat(np.arange(len(design.settings)), [len(each) for each in design.settings])
    first_of_setting = np.searchsorted(setting, setting)
    whole = (setting[permutations] == setting[permutations[:, first_of_setting]]).all(axis=1)
    one_to_one = (np.sort(permutations, axis=1) == np.arange(effects)).all(axis=1)
    kept = (errors <= TIGHT) & whole & one_to_one
    return Symmetry(maps[kept], permutations[kept]) if kept.any() else trivial


def _distortions(maps: FloatArray) -> FloatArray:
    """How far each map is from a conjugation, which commutes with squaring a generic matrix."""
    probe = np.sin(np.arange(1.0, 1 + maps.shape[-1]) ** 2)
    matrix, images = to_matrices(probe), to_matrices(maps @ probe)
    differences = maps @ to_coordinates(matrix @ matrix) - to_coordinates(images @ images)
    return np.asarray(np.abs(differences).max(axis=1))


def _coloured_marks(effects: ComplexArray, marks: ComplexArray) -> tuple[FloatArray, IntArray]:
    """Vectors that span all coordinates, each with a colour that its image must share."""
    own = to_coordinates(effects)
    given = np.concatenate([own, to_coordinates(marks)])
    # Equal effects get different colours, so that each has one image.
    repeats = np.tril(np.abs(own[:, None] - own).max(axis=-1) < LOOSE, -1).sum(axis=1)
    _, singular, directions = np.linalg.svd(given)
    unseen = directions[(singular > 1e-3).sum() :]
    colours = np.concatenate([repeats, np.full(len(marks), -1), np.full(2 * len(unseen), -2)])
    return np.concatenate([given, unseen, -unseen]), colours


def _spanning_rows(vectors: FloatArray) -> list[int]:
    """A well-conditioned basis among the vectors."""
    rest, chosen = vectors.copy(), []
    for _ in range(vectors.shape[1]):
        chosen.append(int((rest**2).sum(axis=1).argmax()))
        unit = rest[chosen[-1]] / np.linalg.norm(rest[chosen[-1]])
        rest -= np.outer(rest @ unit, unit)
    return chosen


def _matching_images(vectors: FloatArray, colours: IntArray, basis: list[int]) -> IntArray | None:
    """Each choice of images for the basis that keeps Tr AB and Re Tr ABC.

    Such a map keeps the Jordan product, so it is a unitary or antiunitary conjugation.
    """
    matrices = to_matrices(vectors)
    pairs = vectors @ vectors.T
    products = matrices[:, None] @ matrices
    triples = to_coordinates(products + products.swapaxes(0, 1)) @ vectors.T
    images = np.zeros((1, 0), dtype=np.int64)
    for depth, new in enumerate(basis):
        fits = np.tile(colours == colours[new], (len(images), 1))
        for old in range(depth):
            fits &= np.abs(pairs[images[:, old]] - pairs[basis[old], new]) < LOOSE
        parent, image = np.nonzero(fits)
        images, source = np.column_stack([images[parent], image]), basis[: depth + 1]
        kept = np.abs(pairs[image, image] - pairs[new, new]) < LOOSE
        for old in range(depth + 1):
            tick()
            found = triples[images[:, old, None], images, image[:, None]]
            kept &= np.abs(found - triples[source[old], source, new]).max(axis=1) < LOOSE
        images = images[kept]
        if len(images) > MAX_PARTIAL_MAPS:
            return None
    return images

"""Settings of the tokenizer, which turns a place's vector and coordinates into a semantic ID."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wherenext.config.section import Section

TokenizerName = Literal["pro-geo", "geo-first", "rq-kmeans", "rq-cosine", "rq-vae", "rq-opq"]
Fusion = Literal["rotate", "concatenate", "add", "replace"]
Rotation = Literal["azimuth+", "azimuth-", "distance+", "distance-"]

GEO_TOKENIZERS = ("pro-geo", "geo-first")
USUAL_LEVELS = 3
MOST_LEVELS = 5


class Autoencoding(Section):
    """The network and training of `rq-vae`."""

    latent: int = Field(default=64, ge=1)
    """Dimensions of a code's vector."""
    width: int = Field(default=256, ge=1)
    steps: int = Field(default=1000, ge=1)
    batch_size: int = Field(default=256, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    commitment: float = Field(default=0.25, ge=0)
    """β of BLCSRec's Eq. 5."""


class Geography(Section):
    """How coordinates enter the IDs of `pro-geo` and `geo-first`: by default as in Pro-GEO, or as in its ablations."""

    coordinates: Literal["local", "global"] = "local"
    """Azimuth and distance from the centre of the place's cluster, or longitude and latitude (Fig. 4)."""
    fusion: Fusion = "rotate"
    """What the two coordinates do to the residual (Fig. 4 and 6)."""
    levels: tuple[int, ...] | None = Field(default=None, min_length=1)
    """The levels that see them, counted from 1. By default the last (Fig. 5)."""
    rotations: tuple[Rotation, ...] = Field(default=("azimuth+", "azimuth-", "distance+", "distance-"), min_length=1)
    """The rotated copies that make the Geo-RoPE vector (Table 2)."""
    alpha: float = Field(default=0.5, ge=0)
    """Scales the azimuth (Fig. 7)."""
    beta: float = Field(default=0.5, ge=0)
    """Scales the distance (Fig. 7)."""

    @model_validator(mode="after")
    def _rotations_have_an_effect(self) -> Self:
        if self.fusion != "rotate" and self.rotations != Geography.model_fields["rotations"].default:
            raise ValueError(f'"rotations" needs fusion = "rotate", not "{self.fusion}"')
        return self


class Tokenizing(Section):
    """Which tokenizer to fit, and how places that share an ID are told apart."""

    name: TokenizerName = "geo-first"
    codes: tuple[Annotated[int, Field(ge=1, le=16_384)], ...] | None = None
    """The number of codes at each level. By default three levels that grow with the catalogue."""
    collisions: Literal["suffix", "closest", "random", "opq"] = "suffix"
    """A suffix token, the place closest to the user, one at random, or two OPQ levels (Pro-GEO, Table 3)."""
    geography: Geography = Geography()
    vae: Autoencoding = Autoencoding()

    @property
    def depth(self) -> int:
        """The number of levels, without those of OPQ and the suffix."""
        return len(self.codes) if self.codes else USUAL_LEVELS

    @property
    def geo_levels(self) -> tuple[int, ...]:
        """The levels, counted from 1, at which coordinates are fused with the residual."""
        return (self.geography.levels or (self.depth,)) if self.name in GEO_TOKENIZERS else ()

    @property
    def uses_opq(self) -> bool:
        return self.name == "rq-opq" or self.collisions == "opq"

    def sizes(self, places: int) -> tuple[int, ...]:
        """Return the number of codes at each of the `depth` levels for a catalogue of this size."""
        size = 8
        # Room for 1.5 IDs a place gives the paper's 32 for New York and Tokyo, and its 64 for Yelp.
        while size**USUAL_LEVELS < 1.5 * places:
            size *= 2
        return self.codes or (size,) * USUAL_LEVELS

    @model_validator(mode="after")
    def _every_setting_has_an_effect(self) -> Self:
        if self.codes is not None and not 1 <= len(self.codes) <= MOST_LEVELS:
            raise ValueError(f'"codes" must have 1 to {MOST_LEVELS} levels, such as 32,32,32')
        if not self.geo_levels and self.geography != Geography():
            raise ValueError(f'"geography" is for pro-geo and geo-first, not for {self.name}')
        if self.name != "rq-vae" and self.vae != Autoencoding():
            raise ValueError(f'"vae" is for rq-vae, not for {self.name}')
        if self.geo_levels and self.depth < 2:
            raise ValueError(f'{self.name} needs at least two levels in "codes", such as 32,32,32')
        if not all(2 <= level <= self.depth for level in self.geo_levels):
            raise ValueError(f'"geography.levels" must lie between 2 and {self.depth}')
        return self

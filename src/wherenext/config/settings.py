"""All the settings of a fit, from a TOML file, keyword arguments or both."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from wherenext.config.compact import Compact
from wherenext.config.describing import Describing
from wherenext.config.encoding import Encoding
from wherenext.config.grpo import Grpo
from wherenext.config.llm import Llm
from wherenext.config.presets import PRESETS
from wherenext.config.reading import Reading
from wherenext.config.section import Section
from wherenext.config.tokenizing import Tokenizing
from wherenext.config.training import Training
from wherenext.errors import InputError, explain

COMPACT = "compact"
NAMED_SECTIONS = ("encoder", "tokenizer")


class Settings(Section):
    seed: int = Field(default=0, ge=0, lt=1 << 32)
    generator: str = Field(default=COMPACT, min_length=1)
    """`compact`, or a Hugging Face causal language model by name or folder."""
    reading: Reading = Reading()
    describe: Describing = Describing()
    encoder: Encoding = Encoding()
    tokenizer: Tokenizing = Tokenizing()
    compact: Compact = Compact()
    llm: Llm = Llm()
    grpo: Grpo = Grpo()

    @classmethod
    def of(cls, config: str | Path | None = None, usual_generator: str = COMPACT, /, **given: Any) -> Self:
        """Return the defaults, overlaid by a `preset`, then by the TOML file, then by what is given and not None.

        A section is a dict, and `tokenizer="geo-first"` is short for `tokenizer={"name": "geo-first"}`.
        """
        values = _overlay(_read_toml(Path(config)) if config else {}, given)
        preset = values.pop("preset", None)
        if preset is not None and str(preset) not in PRESETS:
            raise InputError(f'There is no preset "{preset}". Choose from {", ".join(PRESETS)}.')
        base = ({} if usual_generator == COMPACT else {"generator": usual_generator}) | PRESETS.get(preset, {})
        if isinstance(encoder := values.get("encoder"), dict) and encoder.get("vectors"):
            base.pop("encoder", None)  # The user's own vectors take the place of a preset's encoder.
        try:
            settings = cls.model_validate(_overlay(base, values))
        except ValidationError as error:
            raise InputError(f"{config or 'Settings'}: {explain(error, _section_of)}") from None
        idle = "llm" if settings.generator == COMPACT else "compact"
        if idle in values and getattr(settings, idle) != cls.model_fields[idle].default:
            raise InputError(f'The "{idle}" settings do nothing with generator "{settings.generator}". Remove them.')
        return settings

    def but(self, **changes: Any) -> Self:
        """Return these settings with some changed, in the notation of `of`."""
        try:
            return self.model_validate(_overlay(self.model_dump(), changes))
        except ValidationError as error:
            raise InputError(f"Settings: {explain(error, _section_of)}") from None

    @property
    def files(self) -> list[Path | None]:
        """The user's files that these settings name, which no output may replace."""
        return [self.encoder.vectors, self.describe.osm]

    @property
    def training(self) -> Training:
        return self.compact.training if self.generator == COMPACT else self.llm.training


def _section_of(fault: ErrorDetails) -> str | None:
    """Return where a setting belongs that was given outside its section."""
    key = fault["loc"][0] if fault["type"] == "extra_forbidden" else None
    sections = {name: getattr(field.annotation, "model_fields", ()) for name, field in Settings.model_fields.items()}
    homes = [name for name, keys in sections.items() if key in keys]
    return " or ".join(f'put it in {name}={{"{key}": ...}}, which is [{name}] in a file' for name in homes)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return _overlay({}, tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read the settings: {error}") from None


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Section):
            value = value.model_dump(exclude_unset=True)
        elif key in NAMED_SECTIONS and isinstance(value, str):
            value = {"name": value}
        if isinstance(value, dict):
            merged[key] = _overlay(merged[key] if isinstance(merged.get(key), dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged

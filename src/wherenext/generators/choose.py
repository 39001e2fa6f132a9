"""The generator that the settings name. A compact model never imports transformers."""

from pathlib import Path

from wherenext.config.settings import COMPACT, Settings
from wherenext.errors import needs_extra
from wherenext.generators.compact.generator import CompactGenerator
from wherenext.generators.seam import Corpus, Generator


def create_generator(corpus: Corpus, settings: Settings) -> Generator:
    if settings.generator == COMPACT:
        return CompactGenerator.create(corpus, settings.compact, settings.seed)
    with needs_extra("llm", "An LLM generator"):
        from wherenext.generators.llm.generator import LlmGenerator
    return LlmGenerator.create(corpus, settings.generator, settings.llm, settings.seed)


def load_generator(folder: Path, corpus: Corpus, settings: Settings) -> Generator:
    if settings.generator == COMPACT:
        return CompactGenerator.load(folder, corpus, settings.compact)
    with needs_extra("llm", "An LLM generator"):
        from wherenext.generators.llm.generator import LlmGenerator
    return LlmGenerator.load(folder, corpus, settings.llm)

"""A causal language model that reads and writes IDs as added tokens. Its modules need the "llm" extra."""

from wherenext.errors import needs_extra

with needs_extra("llm", "A language model as the generator"):
    import peft  # noqa: F401
    import transformers  # noqa: F401

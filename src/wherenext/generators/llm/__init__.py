"""A causal language model that reads and writes IDs as added tokens. Its modules need the "llm" extra."""

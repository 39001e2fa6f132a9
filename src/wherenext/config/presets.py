"""Each paper's own models, prompts and hyperparameters. A preset lies under the user's settings."""

from typing import Any

_NO_ALIGNMENT = {"id_to_text": 0, "text_to_id": 0, "ids_to_text": 0, "texts_to_id": 0}

PRESETS: dict[str, dict[str, Any]] = {
    # Appendix A.3, for NYC. Four GPUs with four batches each make a supervised step, and eight make a GRPO step.
    # The paper gives no number of epochs or of GRPO steps.
    "blcsrec": {
        "generator": "Qwen/Qwen2.5-7B-Instruct",
        "encoder": {"name": "Qwen/Qwen3-Embedding-0.6B"},
        "tokenizer": {"name": "rq-vae", "codes": (32, 32, 32), "collisions": "suffix"},
        "llm": {
            "prompts": "blcsrec",
            "history": 50,
            "tune": "linear",
            "rank": 128,
            "gradient_checkpointing": True,
            "tasks": {"catalogue_search": 0},
            "training": {"learning_rate": 1e-5, "batch_size": 1, "accumulation": 16, "cooldown": 0},
        },
        "grpo": {"steps": 1000, "prompts": 32, "group": 16, "learning_rate": 1e-6, "validity_reward": 0.2},
    },
    # Appendix B.2.2: next-place prediction on the public data sets.
    "pro-geo": {
        "generator": "Qwen/Qwen2.5-1.5B",
        "encoder": {"name": "Qwen/Qwen3-Embedding-8B", "dimensions": 128},
        "tokenizer": {"name": "pro-geo", "codes": (32, 32, 32), "collisions": "suffix"},
        "llm": {
            "prompts": "pro-geo",
            "history": 50,
            "tune": "full",
            "gradient_checkpointing": True,
            "tasks": {"next_id": 1, "search": 1, "catalogue_search": 0, **_NO_ALIGNMENT},
            "training": {"learning_rate": 1e-5, "weight_decay": 0.01, "batch_size": 4, "accumulation": 8},
        },
    },
    # Appendix B.2.1: search on the industrial data set.
    "pro-geo-search": {
        "generator": "Qwen/Qwen2.5-1.5B",
        "encoder": {"name": "Qwen/Qwen3-Embedding-8B", "dimensions": 128},
        "tokenizer": {"name": "pro-geo", "codes": (512, 512, 512), "collisions": "closest"},
        "llm": {
            "prompts": "pro-geo",
            "max_tokens": 512,
            "tune": "full",
            "beams": 20,
            "tasks": {"next_id": 0, "search": 1, "catalogue_search": 0, **_NO_ALIGNMENT},
            "training": {"learning_rate": 8e-5, "weight_decay": 0.01, "batch_size": 8, "accumulation": 8},
        },
    },
}

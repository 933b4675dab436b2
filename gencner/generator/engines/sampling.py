"""A request in vLLM's terms, which are the same in the process and over HTTP."""

from typing import Any

from gencner.generator.engines.interface import Request


def sampling_options(request: Request) -> dict[str, Any]:
    """vLLM takes log-probabilities before `allowed_token_ids` applies, as a Completion wants them."""
    return {
        "temperature": 0.0,
        "repetition_penalty": 1.0,  # whatever the model's own defaults say: mentions repeat the text
        "max_tokens": request.max_tokens,
        "stop_token_ids": [request.stop],
        "ignore_eos": True,
        "allowed_token_ids": list(request.allowed) if request.allowed else None,
        "logprobs": 0,
    }

"""Compiles a tokenizer and a chat template into the tables that the runtime walks."""

from edgeflow_converter.text.compiler import compile_text, opening_tokens

__all__ = ["compile_text", "opening_tokens"]

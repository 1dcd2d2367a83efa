"""Titles and descriptions as vectors, from the sentence-embedding model that the settings name."""

import os
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.academics.catalogue import Items
from pipeline.errors import BadInput
from pipeline.models.blend.content import MOST_CHARACTERS, full_texts
from pipeline.models.when.skipgram import standardise
from pipeline.packing import digest
from pipeline.store import Store


def text_vectors(store: Store, items: Items, model: str) -> np.ndarray | None:
    """A centred unit vector for each item, and zeros for one with no text. None where none has any.

    Texts are cached in groups by their hashes, so a changed title costs one group, not the catalogue.
    """
    texts = [text.strip()[:MOST_CHARACTERS] for text in full_texts(items).to_pylist()]
    groups = defaultdict(list)
    for text in sorted(set(texts) - {""}):
        groups[digest(text)[:2]].append(text)
    if not groups:
        return None

    @cache
    def encoder() -> Any:
        """Loaded only if some group is not in the cache."""
        return _load(model)

    def encode(group: list[str]) -> np.ndarray:
        return np.asarray(encoder().encode(group, show_progress_bar=False), np.float32)

    version = _version(model)
    by_text: dict[str, np.ndarray] = {}
    for group in groups.values():
        vectors = store.keep(f"cache/text/{digest(version, group)}", np.ndarray, partial(encode, group))
        by_text |= dict(zip(group, vectors, strict=True))
    by_text[""] = np.zeros(vectors.shape[1], np.float32)
    return standardise(np.array([by_text[text] for text in texts]))


def _version(model: str) -> list[Any]:
    """What the cache knows a model by: its name and, for a folder, the state of its files."""
    folder = Path(model)
    files = sorted(file for file in folder.rglob("*") if file.is_file()) if folder.is_dir() else []
    return [model, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)]


def _load(model: str) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import torch
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise BadInput(
            "models.blend.text_model needs the text extra. In a clone, run: pip install '.[text]'"
        ) from None
    torch.set_num_threads(1)
    try:
        return SentenceTransformer(model, device="cpu", trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise BadInput(
            f'models.blend.text_model "{model}" could not be loaded: {cause}. '
            "Give the name of a sentence-embedding model on the Hugging Face hub, or a folder that holds one."
        ) from None

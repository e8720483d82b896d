"""Find never-seen topics in a stream of help-desk messages, by their sentence embeddings.

Run: pip install '.[embeddings]' && python examples/embeddings.py
The first run downloads the model, about 90 MB, from Hugging Face.
"""

import random
import tomllib
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from streamnovelty import NoveltyDetector

MODEL = "Xenova/all-MiniLM-L6-v2"
TICKETS = tomllib.loads((Path(__file__).parent / "data" / "tickets.toml").read_text())
QUIET_START = 100
TO_READ = 10


class Embedder:
    def __init__(self):
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        self.session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def __call__(self, text):
        """The mean of the tokens' vectors, at unit length."""
        tokens = self.tokenizer.encode(text)
        mask = np.array([tokens.attention_mask])
        inputs = {"input_ids": np.array([tokens.ids]), "token_type_ids": np.zeros_like(mask)}
        vectors = self.session.run(None, {**inputs, "attention_mask": mask})[0]
        total = vectors[mask == 1].sum(axis=0)
        return total / np.linalg.norm(total)


def messages(seed=0):
    """(topic, text): the usual topics throughout, and new ones mixed in after a quiet start."""
    usual, new = (
        [(topic, text) for topic, texts in TICKETS[kind].items() for text in texts]
        for kind in ("usual", "new")
    )
    shuffle = random.Random(seed).shuffle
    shuffle(usual)
    later = usual[QUIET_START:] + new
    shuffle(later)
    return usual[:QUIET_START] + later


def main():
    embed, detector, stream, queue = Embedder(), NoveltyDetector(), messages(), []
    for number, (topic, text) in enumerate(stream):
        record = {"embedding": embed(text)}
        found = detector.assess_one(record)
        if number >= QUIET_START:
            nearest = detector.explain_one(record).neighbors[0]
            queue.append((found.p_value, topic, text, stream[number - 1 - nearest.age][1]))
        detector.learn_one(record)

    # So short a history cannot show that a message is one in a thousand, which is what
    # `found.novel` asks by default. It can say which messages to read first.
    print(f"The {TO_READ} most novel of the last {len(queue)} messages:")
    for p_value, topic, text, nearest in sorted(queue)[:TO_READ]:
        mark = "new" if topic in TICKETS["new"] else "usual"
        print(f"p={p_value:.3f} [{mark}: {topic}] {text}\n        nearest before it: {nearest}")


if __name__ == "__main__":
    main()

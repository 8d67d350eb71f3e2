"""Trains a text classifier that can be killed at any moment, and then goes on exactly.

`python resume.py WORK OUT` trains in the folder WORK, or resumes there, and exports to
OUT. The export needs nothing of WORK. With no arguments, both are temporary.

Its state is of all four kinds: variables, a table of word counts, the position in the
training data, and a vocabulary file.
"""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright_data import Dataset, Feature, parse_example
from opwright_tf import Ops

WORDS = ["good", "fine", "great", "bad", "poor", "awful", "film", "plot"]
RECORDS, BATCH, STEPS = 80, 8, 30
Words = ow.Operand[ow.String]
Floats = ow.Operand[ow.Float32]


def write_data(work: Path) -> None:
    """Reviews of three words, each with 1 if it is kind and 0 if not."""
    tf: Any = import_module("tensorflow")  # It has no types.
    work.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    with tf.io.TFRecordWriter(str(work / "reviews.tfrecord")) as writer:
        for label in random.integers(0, 2, RECORDS):
            words = random.choice(
                [*(WORDS[:3] if label else WORDS[3:6]), *WORDS[6:]], 3
            )
            example = tf.train.Example()
            features = example.features.feature
            features["words"].bytes_list.value.extend(x.encode() for x in words)
            features["label"].float_list.value.append(label)
            writer.write(example.SerializeToString())
    (work / "vocabulary.txt").write_text("\n".join(WORDS))


def batches(ops: Ops, file: Path) -> Dataset[Words, Floats]:
    """Words and labels, in a new order for each epoch."""
    features = Feature("words", ow.String, [3]), Feature("label", ow.Float32)
    records = Dataset.tf_records(ops, file).shuffle(RECORDS // 2, seed=1).repeat()
    return records.batch(BATCH).map(lambda ops, x: parse_example(ops, x, *features))


def train(work: Path, out: Path) -> None:
    ops = Ops(graph := ow.Graph())
    vocabulary = ops.hash_table(ow.String, ow.Int64, name="vocabulary")
    file = ops.asset(work / "vocabulary.txt")
    fill = ops.initialize_table_from_text_file(vocabulary, file, -2, -1)
    counts = ops.mutable_hash_table(ow.String, ow.Float32, name="counts")
    vectors = ops.variable(
        np.full((len(WORDS) + 1, 4), 0.1, np.float32), name="vectors"
    )
    steps = ops.variable(0, name="steps")

    def features(words: Words) -> tuple[Floats, Floats]:
        """The words' vectors, in which common words count for less, and their counts."""
        ids = ops.lookup_table_find(vocabulary, words, ops.constant(-1, ow.Int64)) + 1
        seen = ops.lookup_table_find(counts, words, ops.constant(0.0))
        found = ops.gather(vectors.read(), ids, 0)
        return found * ops.math.rsqrt(seen + 1.0)[..., None], seen

    words, labels = batches(ops, work / "reviews.tfrecord").iterator().get_next()
    x, seen = features(words)
    # Dropout draws from a variable, so that a checkpoint has the generator's state.
    generator = ops.variable([0, 0, 7], ow.Int64, name="generator")
    is_kept = ops.random.stateful_uniform(generator.handle, 1, ops.shape(x)) >= 0.25
    logits = ops.math.reduce_sum(ops.select(is_kept, x / 0.75, 0.0), [1, 2])
    loss = ops.math.mean(ops.math.softplus(logits) - logits * labels, 0)
    optimizer = grad.Adam(ops, grad.trainable_variables(loss), 0.1)
    updates = [
        optimizer.minimize(ops, loss),
        ops.lookup_table_insert(counts, words, seen + 1.0),
        steps.assign_add(1),
    ]

    text = ops.placeholder(ow.String, shape=[None, None], name="words")
    kindness = ops.math.sigmoid(ops.math.reduce_sum(features(text)[0], [1, 2]))
    signature = ow.Signature({"words": text}, {"kindness": kindness})

    with ow.Session(graph) as session:
        if (work / "checkpoint").exists():
            session.restore(work)
        else:
            session.run(fill)
        for step in range(int(session.run(steps.read())) + 1, STEPS + 1):
            print(f"step {step}: loss {session.run(loss, targets=updates)}", flush=True)
            if step % 4 == 0:
                session.save(work / f"step-{step}")
        session.snapshot().export(out, {"serving_default": signature}, on_load=fill)


def try_it(out: Path) -> None:
    model = ow.Graph.load(out, opwright_tf)
    signature, reviews = model.signature(), [["great", "film"], ["awful", "plot"]]
    with ow.Session(model) as session:
        feeds = {signature.inputs["words"]: reviews}
        kind, unkind = session.run(signature.outputs["kindness"], feeds)
    assert kind > 0.5 > unkind
    print(f"A great film: {kind:.2f}. An awful plot: {unkind:.2f}.")


def main(work: Path, out: Path) -> None:
    if not (work / "vocabulary.txt").exists():
        write_data(work)
    train(work, out)
    try_it(out)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        paths = sys.argv[1:] or [f"{folder}/work", f"{folder}/model"]
        main(*map(Path, paths))

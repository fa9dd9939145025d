"""The bins and medians of one fit, which come from its own rows alone."""

import dataclasses

import numpy as np

from facejax.data.examples import Listed, Rows
from facejax.data.scales import bin_indices, binned, middle_step
from facejax.data.schema import MISSING, Attribute, Schema, columns


def schema_on(examples: Listed, rows: Rows) -> Schema:
    """With every scale taken from the labels of `rows`."""

    def own(index: int, attribute: Attribute) -> Attribute:
        if not attribute.scale:
            return attribute
        known = rows[examples.labels[rows, index] != MISSING]
        if not attribute.is_number:
            return dataclasses.replace(attribute, scale=middle_step(examples.labels[known, index]))
        assert examples.values is not None
        people = len(np.unique(examples.subjects[known])) if examples.has_subjects else len(known)
        return binned(attribute.name, examples.values[known, index], people)

    return tuple(own(index, attribute) for index, attribute in enumerate(examples.schema))


def relabelled[Data: Listed](examples: Data, schema: Schema) -> Data:
    """With each number labelled by its bin in `schema`."""
    if schema == examples.schema:
        return examples
    labels = examples.labels.copy()
    for index, attribute in enumerate(schema):
        if attribute.is_number and examples.values is not None:
            labels[:, index] = bin_indices(attribute, examples.values[:, index])
    return dataclasses.replace(examples, schema=schema, labels=labels)


def binned_on[Data: Listed](examples: Data, rows: Rows) -> Data:
    return relabelled(examples, schema_on(examples, rows))


def rescored(scores: np.ndarray, schema: Schema, target: Listed, fitted: Rows) -> np.ndarray:
    """Scores in the bins of `schema`, shared out among `target`'s bins as the `fitted` numbers are."""
    parts = [scores[:, part] for part in columns(schema)]
    for index, (old, new) in enumerate(zip(schema, target.schema, strict=True)):
        if old.is_number and old != new and target.values is not None:
            known = fitted[target.labels[fitted, index] != MISSING]
            counts = np.zeros((len(old.classes), len(new.classes)))
            np.add.at(counts, (bin_indices(old, target.values[known, index]), target.labels[known, index]), 1)
            parts[index] = parts[index] @ (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    return np.concatenate(parts, axis=1)

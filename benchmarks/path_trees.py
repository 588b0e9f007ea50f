"""The peer on property graphs: a script of LightGBM on typed paths, with no code of gpart's.

For the labelled nodes it follows each sequence of typed, directed steps, and takes the mean of the
features and of the training labels at the far end. The features include each node's degree by type
and the mean, minimum, maximum and sum of each relationship property.
"""

import lightgbm
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import MultiLabelBinarizer, normalize

MAX_PATHS, MAX_LENGTH, FOLDS = 24, 4, 5


def probabilities(nodes, edges, y, split, seed):
    """(nodes with a split, classes). `y` has a row of indicators for each node."""
    rows, train = np.flatnonzero(split.notna()), (split == "train").to_numpy()
    steps = typed_steps(edges, len(nodes))
    x = np.hstack([own_features(nodes, seed), relationship_features(edges, len(nodes))])
    fold = np.random.default_rng(seed).integers(FOLDS, size=len(nodes))
    labels = np.column_stack([y, np.ones(len(y))]) * train[:, None]
    blocks = [x[rows]]
    for path, ends in typed_paths(steps, split.notna().to_numpy()):
        blocks.append(along(path, x[:, x[ends].std(axis=0) > 0])[rows])
        if train[ends].any():
            seen = along(path, labels)
            for number in range(FOLDS):  # A training node never sees its own label.
                own = train & (fold == number)
                seen[own] = along(path, labels * ~own[:, None])[own]
            with np.errstate(invalid="ignore"):
                blocks.append(seen[rows, :-1] / seen[rows, -1:])
    table, y, split = np.hstack(blocks), y[rows], split.to_numpy()[rows]

    def boosted(target):
        model = lightgbm.LGBMClassifier(
            n_estimators=1000,
            learning_rate=0.05,
            colsample_bytree=0.3,
            min_child_samples=min(20, int(train.sum()) // 30),
            random_state=seed,
            n_jobs=1,
            verbosity=-1,
        )
        held_out = (split == "val") & np.isin(target, target[split == "train"])
        stop = [lightgbm.early_stopping(30, verbose=False)]
        model.fit(
            table[split == "train"],
            target[split == "train"],
            eval_X=table[held_out],
            eval_y=target[held_out],
            callbacks=stop,
        )
        return model.predict_proba(table)

    if y.sum(axis=1).max() > 1:
        return np.column_stack([boosted(own)[:, -1] for own in y.T])
    return boosted(y.argmax(axis=1))


def own_features(nodes, seed):
    blocks = [np.zeros((len(nodes), 0))]
    for column in map(nodes.get, nodes):
        first = column.dropna().iloc[0]
        if isinstance(first, np.ndarray) and first.dtype != object:
            block = np.stack(column)
        elif isinstance(first, np.ndarray):
            tags = [[] if own is None else own for own in column]
            block = MultiLabelBinarizer(sparse_output=True).fit_transform(tags).astype(float)
        elif isinstance(first, str):
            common = column.value_counts().head(24)
            block = column.to_numpy()[:, None] == common[common > 1].index.to_numpy()
        else:
            block = column.fillna(column.median()).to_numpy()[:, None]
        if block.shape[1] > 64:
            block = TruncatedSVD(64, random_state=seed).fit_transform(block)
        blocks.append(block.toarray() if sparse.issparse(block) else block)
    return np.hstack(blocks, dtype=np.float32)


def relationship_features(edges, num_nodes):
    blocks = []
    for _, own in edges.groupby("type"):
        numbers = own.drop(columns=["source", "target"]).select_dtypes("number")
        for end in ("source", "target"):
            blocks.append(np.bincount(own[end], minlength=num_nodes)[:, None])
            for name in numbers.dropna(axis=1, how="all"):
                summary = own[name].groupby(own[end]).agg(["mean", "min", "max", "sum"])
                blocks.append(summary.reindex(pd.RangeIndex(num_nodes)).fillna(0))
    return np.hstack(blocks, dtype=np.float32)


def typed_steps(edges, num_nodes):
    """A matrix that takes the neighbours' mean, for each type and direction."""
    steps = []
    for _, own in edges[edges.source != edges.target].groupby("type"):
        ends, ones = (own.source, own.target), np.ones(len(own), np.float32)
        out = sparse.csr_array((ones, ends), shape=(num_nodes, num_nodes))
        steps += [out + out.T] if edges.type.nunique() == 1 else [out, out.T]
    return [sparse.csr_array(normalize(step, "l1")) for step in steps]


def typed_paths(steps, starts):
    """The shortest paths that a twentieth of the walks complete, each with where they end."""
    found = level = [([], starts / starts.sum())]
    for _ in range(MAX_LENGTH):
        longer = [([*path, step], at @ step) for path, at in level for step in steps]
        level = sorted(
            (own for own in longer if own[1].sum() > 0.05), key=lambda own: -own[1].sum()
        )
        level = level[: MAX_PATHS + 1 - len(found)]
        found = found + level
    return [(path, at > 0) for path, at in found[1:]]


def along(path, values):
    for step in reversed(path):
        values = step @ values
    return values

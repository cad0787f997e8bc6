"""Seeded inputs. Each function takes the number of rows, and returns a call's arguments."""

import numpy as np

_TINY = 200  # rows
BFLOAT16_BITS = np.dtype(np.int16)  # NumPy has no bfloat16; a device's `tensor` reads these as it


def _generator():
    return np.random.default_rng(0)


def _every_class(generator, rows, classes):
    """Shuffled labels, each of which occurs."""
    classes = min(classes, rows // 4)
    found = generator.integers(classes, size=rows)
    found[:classes] = np.arange(classes)
    return found


def labels(rows, classes=10):
    """True labels, and predictions of which about 80% are right."""
    generator = _generator()
    true = _every_class(generator, rows, classes)
    guesses = generator.integers(true.max() + 1, size=rows)
    return true, np.where(generator.random(rows, np.float32) < 0.8, true, guesses)


def label_sets(rows, columns):
    """Multilabel truth and predictions."""
    true, probabilities = label_scores(rows, columns)
    return true, (probabilities > 0.7).astype(true.dtype)


def signed_labels(rows):
    return tuple(2 * codes - 1 for codes in labels(rows, 2))


def id_labels(rows):
    """Too far apart for a table, so they must be found and encoded."""
    return tuple(codes * 10**9 for codes in labels(rows))


def string_labels(rows):
    names = np.array([f"class {index}" for index in range(10)])
    return tuple(names[codes] for codes in labels(rows))


def scores(rows, dtype=np.float32, positives=0.5, decimals=None, negative=0):
    """Binary labels and probabilities."""
    generator = _generator()
    is_positive = generator.random(rows, np.float32) < positives
    is_positive[:2] = False, True
    probabilities = 1 / (1 + np.exp(-generator.standard_normal(rows, dtype) - is_positive))
    rounded = probabilities if decimals is None else probabilities.round(decimals)
    return np.where(is_positive, 1, negative), rounded


def logits(rows, classes=10):
    generator = _generator()
    true = _every_class(generator, rows, classes)
    values = generator.standard_normal((rows, classes), np.float32)
    values[np.arange(rows), true] += 2
    return true, values


def soft_logits(rows, classes=1000):
    """With smoothed labels."""
    true, values = logits(rows, classes)
    return np.eye(classes, dtype=np.float32)[true] * 0.9 + 0.1 / classes, values


def many_logits(rows):
    return logits(rows, min(1000, rows // 4))


def token_logits(rows, classes, dtype="float32", confident=False):
    """Tiny runs get few classes, too.

    A `confident` model is sure of every other token. Else so few are in the top five that
    bfloat16's ties, which each library breaks in its own way, would decide that share.
    """
    true, values = logits(rows, classes if rows > _TINY else 40)
    if confident:
        values[np.arange(0, rows, 2), true[::2]] += 8
    return true, _stored_as(values, dtype)


def pixel_logits(rows, dtype="float32", channels_last=False, width=512):
    """Eight images of 19 classes, of this width unless the run is tiny; `rows` counts pixels."""
    true, values = logits(rows, 19)
    shape = (8, -1, width if rows > _TINY else 4)
    images = _stored_as(values, dtype).reshape(*shape, 19).transpose(0, 3, 1, 2)
    return true.reshape(shape), images if channels_last else np.ascontiguousarray(images)


def _stored_as(values, dtype):
    if dtype != "bfloat16":
        return values
    import torch

    return torch.from_numpy(values).bfloat16().view(torch.int16).numpy()


def rare_labels(rows, columns=527):
    """Multilabel truth with 1% positives, some in every column, and probabilities."""
    true, probabilities = (
        part.reshape(rows, columns) for part in scores(rows * columns, positives=0.01)
    )
    true[np.arange(columns) % rows, np.arange(columns)] = 1
    return true, probabilities


def label_scores(rows, columns):
    """Multilabel truth with both values in every column, and probabilities."""
    true, probabilities = (
        part.reshape(rows, columns) for part in scores(rows * columns, positives=0.2)
    )
    true[0] = np.arange(columns) % 2
    true[1] = 1 - true[0]
    return true, probabilities


def graded_scores(rows, columns):
    """Gains from 0 to 3, and scores without ties."""
    generator = _generator()
    gains = generator.integers(4, size=(rows, columns))
    return gains, generator.standard_normal(gains.shape) + gains / 2


def curve(rows):
    x = np.linspace(0, 1, rows)
    return x, np.sqrt(x)


def class_probabilities(rows, classes=10):
    true, values = logits(rows, classes)
    odds = np.exp(values)
    return true, odds / odds.sum(axis=1, keepdims=True)


def targets(rows, dtype=np.float32):
    generator = _generator()
    true = generator.standard_normal(rows, dtype)
    return true, true + generator.standard_normal(rows, dtype) / 2


def positive_targets(rows, dtype=np.float32):
    return tuple(map(np.exp, targets(rows, dtype)))


def targets_of_outputs(rows, outputs, make=targets):
    return tuple(part.reshape(rows, outputs) for part in make(rows * outputs))


def as_objects(make, rows):
    return tuple(part.astype(object) for part in make(rows))


def biclusters(rows, count):
    """Two sets of biclusters of a square matrix, each as its rows and its columns."""
    members = _generator().random((2, 2, count, rows), np.float32) < 0.3
    return tuple(map(tuple, members))


def blobs(rows, features=64, clusters=10, dtype=np.float32, spread=1):
    """Gaussians about centres between -10 and 10 on each axis, and their labels."""
    generator = _generator()
    members = _every_class(generator, rows, clusters)
    points = generator.standard_normal((rows, features), dtype) * spread
    points += generator.uniform(-10, 10, (clusters, features)).astype(dtype)[members]
    return points, members


def unclustered(rows, features=64, clusters=10):
    """Random labels on one Gaussian: any cluster may be a point's nearest, so all pairs count."""
    generator = _generator()
    members = _every_class(generator, rows, clusters)
    return generator.standard_normal((rows, features), np.float32), members


def _by_kmeans(points, clusters):
    from sklearn.cluster import KMeans

    return points, KMeans(min(clusters, len(points) // 4), random_state=0).fit_predict(points)


def pixels(rows):
    """Colours from scikit-learn's sample photograph, and 64 k-means clusters of them."""
    from sklearn.datasets import load_sample_image

    colours = load_sample_image("china.jpg").reshape(-1, 3)
    return _by_kmeans(_generator().choice(colours, rows, replace=False).astype(np.float32), 64)


def split_gaussian(rows):
    """One Gaussian whose i-th of 50 variances is 1 / i, and 50 k-means clusters of it."""
    spreads = np.arange(1, 51, dtype=np.float32) ** -0.5
    return _by_kmeans(_generator().standard_normal((rows, 50), np.float32) * spreads, 50)


def sparse_rows(rows):
    """20,000 features, of which 0.3% are stored, and 10 random clusters."""
    from scipy.sparse import random_array

    generator = _generator()
    points = random_array((rows, 20_000), density=0.003, format="csr", rng=generator)
    return points, _every_class(generator, rows, 10)


def kmeans_sweep(rows):
    from sklearn.cluster import KMeans

    points, _ = blobs(rows)
    return points, {k: KMeans(k, random_state=0).fit_predict(points) for k in range(2, 13)}


def grouped(rows, make, groups=10_000):
    """`make`'s arguments, and the groups."""
    return *make(rows), _every_class(np.random.default_rng(1), rows, groups)


def weights(rows):
    return np.random.default_rng(2).random(rows, np.float32) + 0.5


def update_extra(name, rows):
    """A mask, or weights. They are equal, so that a peer that takes none finds the same values."""
    return np.arange(rows) % 8 != 7 if name == "mask" else np.full(rows, 0.5, np.float32)


def query_rows(rows):
    """Grades of which a fifth are relevant, scores, and shuffled ids of queries of 100 rows."""
    generator = _generator()
    grades = generator.integers(1, 4, rows) * (generator.random(rows) < 0.2)
    scores = generator.standard_normal(rows, np.float32) + np.float32(grades / 2)
    return grades, scores, generator.permutation(rows) // 100


def catalogue(users, items=100_000):
    """For each user about 20 relevant items, and every item's score."""
    generator, items = _generator(), min(items, 100 * users)
    scores = generator.standard_normal((users, items), np.float32)
    relevant = np.zeros(scores.shape, bool)
    chosen = np.arange(users)[:, None], generator.integers(items, size=(users, 20))
    relevant[chosen] = True
    scores[chosen] += 3
    return relevant, scores


def embeddings(rows, classes=3000, features=128):
    """Nearly every point's nearest neighbour has its class, but not all of its class are near."""
    generator, labels = _generator(), np.arange(rows) % min(classes, rows // 4)
    centres = generator.standard_normal((labels.max() + 1, features), np.float32)
    return centres[labels] + 1.3 * generator.standard_normal((rows, features), np.float32), labels


def projection(rows, features=64):
    """Points, and their two features of most variance."""
    points = _generator().standard_normal((rows, features), np.float32)
    points[:, :2] *= 4
    return points, points[:, :2].copy()


def organs(rows):
    """Two volumes with this many voxels each and four ellipsoids, and the same a little off."""
    generator, side = _generator(), round(rows ** (1 / 3))
    grid = (np.moveaxis(np.indices((side,) * 3, np.float32), 0, -1) + 0.5) / side
    centres = [(0.3, 0.3, 0.3), (0.7, 0.3, 0.7), (0.3, 0.7, 0.7), (0.7, 0.7, 0.3)]
    maps = np.zeros((2, 2, side, side, side), np.int64)
    for error, volumes in zip((0, 0.012), maps, strict=True):
        for volume in volumes:
            for label, centre in enumerate(centres, 1):
                shift, stretch = error * generator.standard_normal((2, 3))
                volume[np.linalg.norm((grid - centre - shift) / (0.17 + stretch), axis=-1) < 1] = (
                    label
                )
    return tuple(maps)


TAGS = ["O", *(f"{prefix}-{kind}" for kind in ("PER", "LOC", "ORG", "MISC") for prefix in "BI")]


def tags(rows, length=30):
    """Ids of TAGS, of which about 90% are predicted right."""
    generator = _generator()
    true, guesses = generator.integers(len(TAGS), size=(2, rows, length))
    true *= generator.random(true.shape) < 0.25
    return true, np.where(generator.random(true.shape) < 0.9, true, guesses)


def series(rows, history=120, horizon=28):
    """Random walks: their last steps, a forecast of those, and the steps before."""
    walks = _generator().standard_normal((rows, history + horizon)).cumsum(axis=1)
    train = walks[:, :history].copy()
    return walks[:, history:].copy(), np.repeat(train[:, -1:], horizon, axis=1), train


def segments(rows, models=1):
    """Labels of which a tenth are positive, six segments, and each model's probabilities."""
    generator = _generator()
    true = (generator.random(rows) < (0.1 if rows > _TINY else 0.5)).astype(np.int64)
    logits = generator.standard_normal(rows) + 1.5 * true - 2
    noisy = (logits + 0.2 * each * generator.standard_normal(rows) for each in range(models))
    return true, generator.integers(6, size=rows), *(1 / (1 + np.exp(-each)) for each in noisy)

"""Slow, obvious versions of the methods, straight from their definitions. `own` is the row that a point is."""

import itertools
from functools import cache

import numpy as np
from scipy import special, stats
from scipy.sparse.csgraph import connected_components


def distances(X, z, own=None):
    apart = np.sqrt(((X - z) ** 2).sum(axis=1))
    if own is not None:
        apart[own] = np.inf
    return apart


def kth(X, z, k, own=None):
    return np.sort(distances(X, z, own))[k - 1]


def within(X, z, k, own=None):
    return np.flatnonzero(distances(X, z, own) <= kth(X, z, k, own))


def knn(X, z, own, k):
    return kth(X, z, k, own)


def knn_local(X, z, own, k):
    reach = kth(X, z, k, own)
    return np.mean([reach / kth(X, X[j], k, j) for j in np.flatnonzero(distances(X, z, own) == reach)])


def lof(X, z, own, k):
    def density(point, row):
        apart = distances(X, point, row)
        return 1 / np.mean([max(apart[j], kth(X, X[j], k, j)) for j in within(X, point, k, row)])

    return np.mean([density(X[j], j) for j in within(X, z, k, own)]) / density(z, own)


def abod(X, z, own):
    vectors = [(x - z) / ((x - z) @ (x - z)) for x in X if (x != z).any()]
    return -np.var([a @ b for a, b in itertools.combinations(vectors, 2)], ddof=1)


def parzen(X, z, own, width):
    apart = distances(X, z, own)
    kernels = np.exp(-(apart[np.isfinite(apart)] ** 2) / (2 * width**2))
    return -np.log(kernels.mean() / (2 * np.pi * width**2) ** (X.shape[1] / 2))


def loci(X, z, own, alpha):
    apart, between = distances(X, z, own), np.array([distances(X, x) for x in X])
    best = 0.0
    for radius in {*apart, *(apart / alpha)} - {np.inf}:
        radius *= 1 + 1e-12
        count = 1 + (apart / alpha <= radius).sum()
        sample = np.r_[count, (between[apart <= radius] / alpha <= radius).sum(axis=1)]
        if len(sample) >= 5:
            best = max(best, (sample.mean() - count) / (sample.std() + 1e-10))
    return best


@cache
def cluster_levels(data, columns, k):
    X = np.frombuffer(data).reshape(-1, columns)
    cores = np.array([kth(X, x, k - 1, j) for j, x in enumerate(X)])
    links = np.maximum([distances(X, x) for x in X], np.maximum.outer(cores, cores))
    entries = np.full(len(X), np.inf)
    for level in np.unique(links)[::-1]:
        labels = connected_components(links <= level)[1]
        entries[np.bincount(labels)[labels] >= k] = level
    return cores, links, entries


def glosh(X, z, own, k):
    cores, links, entries = cluster_levels(X.tobytes(), X.shape[1], k)

    def component(row, linked):
        labels = connected_components(linked)[1]
        return labels == labels[row]

    def training_score(row):
        return 1 - entries[component(row, links <= entries[row])].min() / entries[row]

    if own is not None:
        return training_score(own)
    apart = distances(X, z)
    weights = np.maximum(np.maximum(apart, cores), kth(X, z, k - 1))
    link = weights.min()
    return min(
        training_score(j) if link <= entries[j] else 1 - entries[component(j, links < link)].min() / link
        for j in np.flatnonzero((weights == link) & (apart == apart[weights == link].min()))
    )


def sod(X, z, own, k):
    # A query joins the rows that fill each list, so it can push one out.
    pool = X if own is not None else np.r_[X, [z]]
    mine = {len(X) if own is None else own, *within(X, z, k - 1, own)}
    shared = np.array([0 if j == own else len(mine & {j, *within(pool, x, k - 1, j)}) for j, x in enumerate(X)])
    reference = X[shared >= np.sort(shared)[-k]]
    variances = reference.var(axis=0)
    steady = variances < 0.8 * variances.mean() * (1 - 1e-12)
    return np.linalg.norm((z - reference.mean(axis=0))[steady]) / steady.sum() if steady.any() else 0.0


def scores(method, X, queries, **settings):
    """The training rows' scores and the queries'."""
    training = [method(X, x, j, **settings) for j, x in enumerate(X)]
    return np.array(training), np.array([method(X, z, None, **settings) for z in queries])


def em(X, log_densities, ridge, steps):
    """Each component's weighted log density at each row, from a first guess at them."""
    for _ in range(steps):
        before, log_densities = log_densities, np.empty_like(log_densities)
        for c, shares in enumerate(special.softmax(before, axis=0)):
            covariance = np.cov(X.T, aweights=shares, bias=True) + ridge * np.eye(X.shape[1])
            component = stats.multivariate_normal(np.average(X, axis=0, weights=shares), covariance)
            log_densities[c] = np.log(shares.mean()) + component.logpdf(X)
        if np.isclose(*(special.logsumexp(each, axis=0).sum() for each in (before, log_densities)), rtol=1e-6, atol=0):
            break
    return log_densities

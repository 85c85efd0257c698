from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from graphcov import topologies
from graphcov.mmse import Problem


@pytest.fixture
def random_case():
    """A problem with a general H, R and mean, and a random graph."""

    def make(seed, size=6, channels=4, is_complex=False):
        rng = np.random.default_rng(seed)

        def normal(*shape):
            return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)

        def covariance(order):
            root = normal(order, order + 3)
            return root @ root.conj().T / order

        Sigma, R, H = covariance(size), covariance(channels), normal(channels, size)
        mean, upper = normal(size), np.triu(rng.random((size, size)) < 0.4, 1)
        return SimpleNamespace(
            Sigma=Sigma,
            R=R,
            H=H,
            mean=mean,
            A=H.conj().T @ np.linalg.solve(R, H),
            graph=upper | upper.T,
            problem=Problem(Sigma, R, H, mean=mean),
            normal=normal,
            covariance=covariance,
        )

    return make


@pytest.fixture
def field():
    """A smooth field on a square grid, and that grid."""

    def make(side):
        graph = topologies.grid(side, side)
        points = [point for _, point in graph.nodes(data="position")]
        distance = cdist(points, points)
        return (1 + distance / 2) * np.exp(-distance / 2), graph

    return make

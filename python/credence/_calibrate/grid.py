"""A log's rows on the steps of a simulator whose step is fixed."""

import numpy as np

from credence._calibrate.logs import Array

# In steps: a row that is this near to one is taken to be on it.
ON_THE_GRID = 0.02


class Grid:
    def __init__(self, time: Array, step: float) -> None:
        places = (time - time[0]) / step
        nearest = np.round(places)
        near = np.abs(places - nearest) < ON_THE_GRID
        self.places, self.exact = np.where(near, nearest, places), bool(near.all())
        self.steps = int(np.ceil(self.places[-1])) + 1

    def controls(self, actions: Array) -> Array:
        """The mean over each step of actions that are held from row to row."""
        if self.exact:
            return np.repeat(actions, np.diff(self.places, append=self.steps).astype(int), 0)
        edges = np.append(self.places, self.steps + 1)
        sums = np.vstack([np.zeros(actions.shape[1]), np.cumsum(actions * np.diff(edges)[:, None], axis=0)])
        means = np.empty((self.steps, actions.shape[1]))
        for i, column in enumerate(sums.T):
            means[:, i] = np.diff(np.interp(np.arange(self.steps + 1), edges, column))
        return means

    def at_rows(self, outputs: Array) -> Array:
        """Interpolates outputs that were read before the steps. Only those next to a row are used."""
        if self.exact:
            return np.asarray(outputs[self.places.astype(int)])
        share = (self.places % 1)[:, None]
        below, above = outputs[self.places.astype(int)], outputs[np.ceil(self.places).astype(int)]
        return np.asarray(below + share * (above - below))

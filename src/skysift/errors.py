"""Everything that skysift refuses is a `SkysiftError` whose text is one line for the user."""


class SkysiftError(Exception):
    """The root of skysift's errors."""


class RasterError(SkysiftError):
    """A raster cannot be read, or does not suit the model."""


class LabelError(SkysiftError):
    """Labels, areas or stored results cannot be read."""


class ModelError(SkysiftError):
    """A model file cannot be used."""


class OptionError(SkysiftError):
    """An option has a value that makes no sense."""


class OutputError(SkysiftError):
    """A result cannot be written where or how it was asked for."""


class ClusterError(SkysiftError):
    """A Dask cluster cannot be reached, or cannot go on."""


class TrainingError(SkysiftError):
    """Training cannot start or go on."""


class MissingInputWarning(UserWarning):
    """One of several inputs could not be searched, so the result lacks it."""


class LabelWarning(UserWarning):
    """Some labels or images were left out of training, or taken in a way worth knowing."""

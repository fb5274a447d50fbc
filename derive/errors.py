"""The errors that birdsall raises, split by what the caller can do next."""


class BirdsallError(Exception):
    """The base of every error that birdsall raises on purpose."""


class ModelError(BirdsallError):
    """The model, its prior or a setting is at fault: change that."""


class DataError(BirdsallError):
    """The data or a stored file is at fault: the message names the place and the value."""


class AccuracyError(BirdsallError):
    """No answer within the tolerance could be reached: ask for a wider one."""

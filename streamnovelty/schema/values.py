"""What one value is, whichever field holds it."""

from typing import Any

import numpy as np

Record = dict[str, Any]


class Category(str):
    """Text that names a category even where it looks like a number, as a status code does."""

    __slots__ = ()


def is_present(value: Any) -> bool:
    """False for None, NaN, NaT and pandas' NA, which does not even equal itself."""
    return value is not None and ((same := value == value) is True or same is np.True_)

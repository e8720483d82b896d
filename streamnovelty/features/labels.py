"""Class labels as small integers. 0 means that a sample has none."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from streamnovelty.kernels.compile import Array
from streamnovelty.schema.values import is_present


class Labels:
    def __init__(self, named: Iterable[tuple[int, Hashable]] = ()) -> None:
        self.names: dict[int, Hashable] = dict(named)
        self._codes = {name: code for code, name in self.names.items()}

    def code(self, label: Any) -> int:
        code = self._codes.get(label)
        if code is not None:
            return code
        if not is_present(label):
            return 0
        code = (next(reversed(self.names), 0) + 1) % 2**31 or 1
        label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
        self.names[code], self._codes[label] = label, code
        return code

    def prune(self, window_size: int, in_use: Callable[[], Array]) -> None:
        """Forget labels that have left the window, once they outnumber its samples."""
        if len(self.names) > 2 * window_size + 64:
            kept = set(in_use().tolist())
            self.names = {code: name for code, name in self.names.items() if code in kept}
            self._codes = {name: code for code, name in self.names.items()}

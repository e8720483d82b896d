import tracemalloc

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from streamnovelty import storage

DTYPES = st.sampled_from(["?", "i1", "u4", "i8", "f4", "f8", ">f8"])
ARRAYS = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0))


@settings(derandomize=True, deadline=None)
@given(st.lists(ARRAYS, max_size=4))
def test_arrays_of_any_layout_come_back(made):
    made += [view for array in made if array.ndim for view in (array.T, array[::2])]
    back = storage.loads(storage.dumps({"arrays": made}))["arrays"]
    for array, copy in zip(made, back, strict=True):
        assert_array_equal(copy, array, strict=True)
        assert copy.flags.writeable


def test_saving_copies_no_array(tmp_path):
    tree = {"points": np.ones((1000, 1000))}
    tracemalloc.start()
    storage.write(tmp_path / "model", tree)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < tree["points"].nbytes / 10
    assert_array_equal(storage.read(tmp_path / "model")["points"], tree["points"])

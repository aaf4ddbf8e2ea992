"""The expressions that `bench.rules` times must stay valid Python, and must compile."""

import inspect

import numpy as np
import pytest

from bench.expressions import CASES, SENTENCE, SHAPES
from pipeline import Dataset
from tests.helpers import is_native


@pytest.mark.parametrize("family", dict.fromkeys(case.family for case in CASES))
def test_each_expression_compiles(family):
    generator = np.random.default_rng(0)
    for case in (case for case in CASES if case.family == family):
        shape, dtype = SHAPES[case.shape][0], case.dtypes[0]
        function = case.function(shape, dtype)
        values = generator.random((2, 1, *shape)) * (1 if dtype[0] == "f" else 100)
        columns = dict(zip("xy", values.astype(dtype)), n=np.array([2]), text=[SENTENCE])
        inputs = tuple(columns[name] for name in inspect.signature(function).parameters)
        function(*(column[0] for column in inputs))
        assert is_native(Dataset.from_tensor_slices(inputs).map(function)), case.name

"""Element types as text that ranks in any language can compare and parse. It is a Python literal, and never code."""

import ast
import contextlib
import importlib
from typing import Any

import numpy as np


def npy_descr_of(dtype: np.dtype[Any]) -> str:
    return repr(np.lib.format.dtype_to_descr(dtype))


def descr_of(dtype: np.dtype[Any]) -> str:
    """As in a `.npy` header, but with the names of other packages' types, and the offsets of fields if need be."""
    return repr(literal(dtype))


def literal(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype:
        return literal(dtype.subdtype[0]), dtype.shape
    if dtype.fields is None or dtype.names is None:
        is_numpys = dtype.type.__module__ == "numpy"
        return dtype.str if is_numpys else dtype.name if dtype.isnative else dtype.byteorder + dtype.name
    fields = [dtype.fields[name] for name in dtype.names]
    formats, offsets = [literal(field[0]) for field in fields], [field[1] for field in fields]
    # NumPy's own strings do not print as literals.
    names, titles = [*map(str, dtype.names)], [field[-1] if len(field) > 2 else None for field in fields]
    titles = [title.item() if isinstance(title, np.generic) else title for title in titles]
    traits: dict[str, Any]
    traits = {"titles": any(title is not None for title in titles) and titles, "aligned": dtype.isalignedstruct}
    traits = {key: value for key, value in (traits | {"record": dtype.type is np.record}).items() if value}
    ends = np.cumsum([0, *(field[0].itemsize for field in fields)]).tolist()
    if ends == [*offsets, dtype.itemsize] and not traits and all(names):
        return list(zip(names, formats, strict=True))
    return {"names": names, "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize} | traits


def parse_descr(descr: str) -> np.dtype[Any]:
    return from_literal(ast.literal_eval(descr))


def from_literal(spec: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any]
    if isinstance(spec, dict):
        fields: Any = spec | {"formats": [*map(from_literal, spec["formats"])]}
        dtype = np.dtype((np.record, np.dtype(fields))) if fields.pop("record", False) else np.dtype(fields)
    elif isinstance(spec, list):
        dtype = np.dtype([(name, from_literal(inner), *shape) for name, inner, *shape in spec])
    elif isinstance(spec, tuple):
        dtype = np.dtype((from_literal(spec[0]), spec[1]))
    else:
        with contextlib.suppress(TypeError):
            return np.dtype(str(spec))
        # Importing it teaches NumPy names such as bfloat16.
        importlib.import_module("ml_dtypes")
        dtype = np.dtype(spec.lstrip("<>")).newbyteorder(spec[0] if spec[0] in "<>" else "=")
    return dtype

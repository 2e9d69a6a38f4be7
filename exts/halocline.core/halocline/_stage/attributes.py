"""Settings as `halocline:` attributes. A nested key becomes a namespace: `halocline:water:waves:hs`."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Vt

PREFIX = "halocline:"
_STRUCTURAL = ("kind", "name", "label", "material", "solid")


def value_of(prim: Any, name: str, *time: Any) -> Any:
    attribute = None if prim.IsPseudoRoot() else prim.GetAttribute(name)
    return attribute.Get(*time) if attribute else None


def setting(prim: Any, key: str) -> Any:
    return value_of(prim, PREFIX + key)


def kind_of(prim: Any) -> str | None:
    """What a prim is to Halocline: a vehicle, a sensor, a prop and so on."""
    kind = setting(prim, "kind")
    return None if kind is None else str(kind)


def name_of(prim: Any) -> str:
    """The prim's own name in lower case, unless the real one could not be a prim's."""
    return str(setting(prim, "name") or prim.GetName().lower())


def fields_of(record: Any, without: Collection[str] = ()) -> dict[str, Any]:
    return {
        field.name: getattr(record, field.name) for field in dataclasses.fields(record) if field.name not in without
    }


def write_settings(prim: Any, values: Mapping[str, Any], prefix: str = PREFIX) -> None:
    types = Sdf.ValueTypeNames
    for key, value in values.items():
        if dataclasses.is_dataclass(value):
            write_settings(prim, fields_of(value), f"{prefix}{key}:")
        elif isinstance(value, Mapping):
            write_settings(prim, value, f"{prefix}{key}:")
        elif isinstance(value, tuple | list | np.ndarray):
            numbers = np.ravel(value).astype(float).tolist()
            if len(numbers) == 3:
                prim.CreateAttribute(prefix + key, types.Double3).Set(Gf.Vec3d(*numbers))
            else:
                prim.CreateAttribute(prefix + key, types.DoubleArray).Set(Vt.DoubleArray(numbers))
        elif value is not None:
            kind = {bool: types.Bool, int: types.Int64, str: types.String}.get(type(value), types.Double)
            prim.CreateAttribute(prefix + key, kind).Set(value)


def read_settings(prim: Any) -> dict[str, Any]:
    """As nested plain data, ready for the same checks as a YAML file."""
    values: dict[str, Any] = {}
    for attribute in prim.GetAuthoredAttributes():
        namespace, *keys = attribute.GetName().split(":")
        if f"{namespace}:" != PREFIX or keys[0] in _STRUCTURAL or (value := attribute.Get()) is None:
            continue
        parent = values
        for key in keys[:-1]:
            if not isinstance(parent.get(key), dict):
                parent[key] = {}
            parent = parent[key]
        parent[keys[-1]] = value if isinstance(value, str) else np.array(value).tolist()
    return values

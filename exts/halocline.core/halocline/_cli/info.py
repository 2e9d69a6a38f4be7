"""The `halocline list` command."""

from halocline._cli.common import JsonOption, print_json, print_table
from halocline._resources import built_in


def list_built_ins(as_json: JsonOption = False) -> None:
    """Show the built-in scenarios, worlds, vehicles, props, species and sensor types."""
    from halocline._sensors.registry import type_names
    from halocline._spec.files import read_document
    from halocline._spec.scenario import PROP_KINDS

    described = {
        kind: {name: read_document(path)[0]["description"] for name, path in built_in(kind).items()}
        for kind in ("scenarios", "worlds")
    }
    named = {"vehicles": list(built_in("vehicles")), "props": list(PROP_KINDS), "sensors": type_names()}
    named["species"] = list(built_in("species"))
    if as_json:
        return print_json({kind: list(entries) for kind, entries in (described | named).items()})
    for kind, entries in described.items():
        print(f"{kind.capitalize()}:")
        print_table([(f"  {name}", description) for name, description in entries.items()])
    for kind, names in named.items():
        print(f"{kind.capitalize()}: {', '.join(names)}")

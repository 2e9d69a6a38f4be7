"""The `halocline bench` command."""

from dataclasses import asdict

import typer

from halocline._cli.common import DeviceOption, JsonOption, print_json, print_table, tell


def _duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e6:.3g} us" if seconds < 1e-3 else f"{seconds * 1e3:.3g} ms"


def bench(device: DeviceOption = "cpu", as_json: JsonOption = False) -> None:
    """Time the step, the sensors, the links and the rest, each beside a peer. Fails if one misses its target."""
    from halocline._bench.cases import CASES
    from halocline._bench.timing import peer
    from halocline._device import CORES, get_device

    found = get_device(device)
    peers = {name: getattr(peer(name), "__version__", None) for name in ("mujoco", "embreex")}
    peer("gymnasium")  # If it is missing, that is better said now than minutes in.
    results = []
    for number, case in enumerate(CASES, start=1):
        tell(f"Timing {number} of {len(CASES)}")
        results.append(case(device))
    if as_json:
        cases = [asdict(each) | {"passed": each.passed} for each in results]
        print_json({"device": str(found), "cores": CORES, "peers": peers, "results": cases})
    else:
        rows: list[tuple[str, ...]] = [("Case", "Ours", "Peer", "Ratio", "Target", "")]
        for each in results:
            hits = "" if each.same_hits is None else f"; {each.same_hits:.3%} the same hits"
            cpu = "" if each.cpu_seconds is None else f"; {_duration(each.cpu_seconds)} of it is our CPU time"
            rows.append(
                (
                    each.description,
                    _duration(each.seconds),
                    f"{_duration(each.peer_seconds)} ({each.peer})",
                    f"{each.ratio:.2f}{'x as fast' if each.at_least else 'x the time'}",
                    f"at {'least' if each.at_least else 'most'} {each.target:g}",
                    ("met" if each.passed else "MISSED") + hits + cpu,
                )
            )
        print_table(rows)
    if not all(each.passed for each in results):
        raise typer.Exit(1)

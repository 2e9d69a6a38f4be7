"""Parser for `--seeds`: ranges and lists."""

import re
from typing import NoReturn

from halocline._errors import InputError

MAX_SEEDS = 100_000
_MAX_SEED = 2**63 - 1
_PART = re.compile(r"\s*([0-9]{1,30})\s*(?:[-\N{EN DASH}]\s*([0-9]{1,30})\s*)?")


def parse_seeds(text: str) -> list[int]:
    """The seeds in rising order, each once. Ranges are inclusive."""

    def fail(cause: str) -> NoReturn:
        raise InputError(f"--seeds {text[:60]}: {cause}")

    seeds: set[int] = set()
    for part in text.strip().removesuffix(",").split(","):
        if not (match := _PART.fullmatch(part)):
            fail("expected a range such as 1000-1049, a list such as 3,7,12, or both.")
        if any(len(number) > 1 and number[0] == "0" for number in match.groups("")):
            fail("write each seed with no leading zero, and no comma between its thousands.")
        first, last = int(match[1]), int(match[2] or match[1])
        if match[2] is None and "," not in text:
            count = f"For {first} seeds, give 0-{first - 1}. " if 1 < first <= MAX_SEEDS else ""
            fail(f"could be a count or a seed. {count}For the seed {first} alone, give {first}-{first}.")
        if last < first:
            fail(f"the range {first}-{last} runs backwards.")
        if last > _MAX_SEED:
            fail(f"a seed is at most {_MAX_SEED}.")
        seeds.update(range(first, min(last, first + MAX_SEEDS) + 1))
        if len(seeds) > MAX_SEEDS:
            fail(f"that is more than the limit of {MAX_SEEDS:,} seeds.")
    return sorted(seeds)

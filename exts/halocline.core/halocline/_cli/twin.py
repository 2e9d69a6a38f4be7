"""halocline view, and halocline export"""


def view() -> None:
    raise NotImplementedError


def export() -> None:
    raise NotImplementedError

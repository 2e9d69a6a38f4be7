"""halocline map and halocline measure"""


def draw_map() -> None:
    pass


def measure() -> None:
    pass

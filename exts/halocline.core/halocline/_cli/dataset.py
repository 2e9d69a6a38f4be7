"""halocline dataset"""


def dataset() -> None:
    raise NotImplementedError

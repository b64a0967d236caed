"""`checkfarm compare`."""

from typing import Annotated

from typer import Argument

from checkfarm.comparing import show_comparison
from checkfarm.output import JsonFlag, Output, print_json


def compare_command(
    base: Annotated[str, Argument(metavar="BASE", help="The suite before the change.")],
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="The suite after it.")],
    as_json: JsonFlag = False,
) -> None:
    """Compare two finished suites, and say whether the second proves a fix."""
    from checkfarm.opening import open_lab

    with open_lab() as (lab, _):
        compared = lab.compare(base, candidate)
    show_comparison(compared, Output(as_json))
    if as_json:
        print_json(compared.model_dump(mode="json"))

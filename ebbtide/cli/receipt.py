"""Commands that show receipts and check their signatures."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ebbtide.cli.options import Id, Json, open_client, open_runtime
from ebbtide.cli.output import show, show_json, text
from ebbtide.cli.views import retractions as view
from ebbtide.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

# A receipt with every list at its limit has about 3 MB.
MAX_RECEIPT_BYTES = 32_000_000

app = typer.Typer(no_args_is_help=True, help="Show a receipt, or check its signature.")


@app.command("show")
def show_receipt(id: Id, json: Json = False) -> None:
    """Show a retraction's receipt. With --json, it is the signed document."""
    with open_client() as client:
        retraction = client.retraction(id)
        if (receipt := retraction.receipt) is None:
            raise NotFound(f"Retraction {retraction.id} is {retraction.state}, and has no receipt.")
    if json:
        show_json(receipt.model_dump(mode="json"))
    else:
        show(view.receipt(receipt))


@app.command()
def key(json: Json = False) -> None:
    """Print the public key that checks this installation's receipts."""
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    from ebbtide.core.retraction import receipts

    with open_runtime() as rt:
        rt.db.require_schema()
        with rt.db.connect() as sql:
            public = receipts.signing_key(rt, sql).public_key()
    pem = public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    if json:
        show_json({"public_key": public.public_bytes_raw().hex(), "pem": pem})
    else:
        print(pem, end="")


@app.command()
def verify(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="A receipt as JSON, or - for standard input.")],
    key: Annotated[
        Path, typer.Option(exists=True, dir_okay=False, help="The PEM file from `ebbtide receipt key`.")
    ],
    json: Json = False,
) -> None:
    """Check a receipt's signature, offline. Exits with 1 unless that key signed exactly this."""
    from ebbtide.domain.everywhere import EverywhereReceipt
    from ebbtide.domain.receipt import Receipt, is_authentic

    document = _document(file.read(MAX_RECEIPT_BYTES))
    authentic = is_authentic(document, _public_key(key))
    if json:
        show_json({"authentic": authentic})
    elif authentic and "everywhere_id" in document:
        show(
            text("The signature is good.", "green"),
            view.everywhere(EverywhereReceipt.model_validate(document)),
        )
    elif authentic:
        show(text("The signature is good.", "green"), view.receipt(Receipt.model_validate(document)))
    else:
        show(text("The signature is bad: the receipt was altered, or another key signed it.", "bold red"))
    if not authentic:
        raise typer.Exit(1)


def _document(written: bytes) -> dict[str, Any]:
    import json

    try:
        document = json.loads(written, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or "signature" not in document:
        raise InvalidInput("That is not a receipt. `ebbtide receipt show ID --json` prints one.")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A person would read the first of two fields with one name, and the signature covers the last."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError
    return fields


def _public_key(path: Path) -> "Ed25519PublicKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        found = load_pem_public_key(path.read_bytes())
    except (UnsupportedAlgorithm, ValueError):
        found = None
    if not isinstance(found, Ed25519PublicKey):
        raise InvalidInput(
            f"{path} is not an Ed25519 public key in PEM form. `ebbtide receipt key` prints one."
        )
    return found

import json

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import ebbtide
from ebbtide.domain.receipt import Receipt, is_authentic
from tests.support.installation import WAIT_S, eventually


def write_key(path):
    key = Ed25519PrivateKey.generate()
    path.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
    return key


def retracted(site):
    memory = site.scope()
    retraction = memory.retract(memory.remember("A note", kind="episodic"), ref="T-1")
    retraction.wait(WAIT_S)
    return retraction


@pytest.fixture
def saved(shared, command, tmp_path):
    """The receipt and the public key, in files as the commands print them."""
    receipt, key = tmp_path / "receipt.json", tmp_path / "key.pem"
    receipt.write_text(command(shared.options, "receipt", "show", retracted(shared).id, "--json").out)
    key.write_text(command(shared.options, "receipt", "key").out)
    return receipt, key


def test_a_receipt_is_checked_offline_and_no_alteration_passes(saved, command, tmp_path):
    receipt, key = saved
    document = json.loads(receipt.read_text())

    def verify(content):
        receipt.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return command({"home": tmp_path / "nothing"}, "receipt", "verify", receipt, "--key", key)

    good = verify(dict(reversed(document.items())))
    assert (good.code, "The signature is good" in good.out, "T-1" in good.out) == (0, True, True)
    scrubbed = json.loads(json.dumps(document).replace('"scrubbed": false', '"scrubbed": true'))
    for altered in (scrubbed, document | {"extra": 1}, document | {"signature": "zz"}):
        assert verify(altered).code == 1
    public = pem.load_pem_public_key(key.read_bytes())
    for name in document:
        assert not is_authentic(document | {name: "other"}, public)
        assert not is_authentic({each: value for each, value in document.items() if each != name}, public)
    for unfit in ('{"ref": "T-2", ' + json.dumps(document)[1:], "[]", "{", "[" * 100_000):
        ran = verify(unfit)
        assert (ran.code, "not a receipt" in ran.err) == (2, True)
    assert not (tmp_path / "nothing").exists()


def test_a_receipt_that_another_key_signed_is_refused_though_it_names_that_key(saved, command, tmp_path):
    receipt, key = saved
    forged = Receipt.model_validate_json(receipt.read_text()).signed(write_key(tmp_path / "private.pem"))
    receipt.write_text(forged.model_dump_json())

    ran = command({}, "receipt", "verify", receipt, "--key", key, "--json")

    assert (ran.code, ran.json) == (1, {"authentic": False})
    assert "not an Ed25519 public key" in command({}, "receipt", "verify", receipt, "--key", receipt).err


def test_a_retraction_that_is_not_complete_has_no_receipt(shared, memory, command):
    retraction = memory.retract(memory.remember("A note", kind="episodic"), undo_window=3600)

    ran = command(shared.options, "receipt", "show", retraction.id)

    assert (ran.code, "has no receipt" in ran.err) == (1, True)
    retraction.undo()


def test_a_key_file_signs_and_a_scrub_signs_again_just_what_that_key_signed(install, command, tmp_path):
    public = write_key(tmp_path / "key.pem").public_key()
    site = install(signing_key_file=tmp_path / "key.pem")
    site.start_worker()
    sound, altered = retracted(site), retracted(site)
    site.rows(
        """UPDATE retraction SET receipt = receipt || '{"ref": "T-2"}' WHERE id = %(id)s::uuid""",
        id=altered.id,
    )
    before = sound.receipt, altered.receipt
    assert (
        command(site.options, "receipt", "key", "--json").json["public_key"]
        == public.public_bytes_raw().hex()
    )

    assert (
        site.new_client(signing_key_file=None)
        .scrub()
        .stores["receipts"]
        .note.startswith("2 were not updated")
    )
    assert (sound.receipt, altered.receipt) == before
    eventually(lambda: site.client.scrub().pending == 1)

    assert sound.receipt.stores["postgres"].scrubbed_at > sound.receipt.verified_at
    assert is_authentic(sound.receipt.model_dump(mode="json"), public)
    assert altered.receipt == before[1]


def test_with_an_unfit_key_file_erasure_goes_on_and_the_receipt_waits_for_a_retry(install, command, tmp_path):
    (tmp_path / "key.pem").write_text("no key")
    site = install(signing_key_file=tmp_path / "key.pem")
    site.start_worker()

    with pytest.raises(ebbtide.WorkFailed, match="configuration"):
        retracted(site)

    assert site.rows("SELECT FROM content") == []
    assert "Ed25519 private key in PEM form" in command(site.options, "receipt", "key").err
    public = write_key(tmp_path / "key.pem").public_key()
    [retraction] = site.client.retractions()
    retraction.retry()
    assert is_authentic(retraction.wait(WAIT_S).model_dump(mode="json"), public)

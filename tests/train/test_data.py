"""Files of training data, as NumPy and gzip write them, and as they get damaged."""

import gzip
import io

import numpy as np
import onnx
import pytest

import weir
from tests.serve.models import from_text, noise
from tests.train.jobs import IDX_CODES, idx_bytes

IMAGES = np.random.default_rng(0).integers(0, 120, (7, 4, 5)).astype(np.uint8)


def npy_bytes(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def probe(folder, sizes="20"):
    """Its loss against zeros depends on every element, and on its place in the row."""
    graph = f"""probe (float[n, {sizes}] x) => (float[n, 2] y) {{
        flat = Flatten(x)
        y = MatMul(flat, w)
    }}"""
    onnx.save(from_text(graph, w=noise(20, 2)), folder / "probe.onnx")
    return weir.Trainer(folder / "probe.onnx", loss="squared-error", lr=0, threads=1)


def loss_on(folder, contents, sizes="20", rows=7, **options):
    (folder / "images").write_bytes(contents)
    with probe(folder, sizes) as trainer:
        return trainer.fit(
            folder / "images", np.zeros((rows, 2)), **{"batch_size": 3} | options
        ).loss


def expected_loss(rows):
    return pytest.approx(((rows.reshape(-1, 20) @ noise(20, 2).astype(float)) ** 2).mean(), 1e-5)


FORMS = {
    **{f"IDX of {t}": idx_bytes(IMAGES.astype(t)) for t in IDX_CODES},
    **{f"npy of {t}": npy_bytes(IMAGES.astype(t)) for t in ["u1", ">i8", "f2", ">f4", "f8"]},
    "Fortran order": npy_bytes(np.asfortranarray(IMAGES, ">u2")),
}
PACKINGS = {
    "plain": bytes,
    "gzipped": gzip.compress,
    "two members": lambda whole: gzip.compress(whole[:9]) + gzip.compress(whole[9:]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, form):
    for pack in PACKINGS.values():
        assert loss_on(tmp_path, pack(FORMS[form]), scale_bytes=False) == expected_loss(IMAGES)


def test_only_bytes_are_scaled(tmp_path):
    assert loss_on(tmp_path, idx_bytes(IMAGES)) == expected_loss(IMAGES / 255)
    assert loss_on(tmp_path, idx_bytes(IMAGES.astype("i1"))) == expected_loss(IMAGES)


@pytest.mark.parametrize("shuffle", [pytest.param(False, marks=pytest.mark.training), True])
def test_a_file_that_stays_on_disk(tmp_path, shuffle):
    rows = np.tile(IMAGES.astype(">f8"), (15_000, 1, 1))
    loss = loss_on(tmp_path, npy_bytes(rows), rows=len(rows), batch_size=9000, shuffle=shuffle)
    assert loss == expected_loss(IMAGES)


@pytest.mark.parametrize(
    ("stored", "sizes"),
    [
        ((4, 5), "1, 4, 5"),
        ((4, 5), "c, h, w"),
        ((4, 5), "k"),
        ((20,), "1, 4, 5"),
        ((20,), "2, k"),
        ((4, 5, 1), "1, 4, 5"),
        ((4, 5, 1), "1, h, w"),
        ((1, 4, 5), "4, 5"),
    ],
)
def test_rows_take_the_models_shape(tmp_path, stored, sizes):
    contents = npy_bytes(IMAGES.reshape(7, *stored))
    assert loss_on(tmp_path, contents, sizes) == expected_loss(IMAGES / 255)


GZIPPED = idx_bytes(IMAGES, gzipped=True)
REFUSED = {
    "empty": (b"", "the file is empty"),
    "text": (b"1,2,3\n", "neither a .npy nor an IDX file"),
    "npz": (b"PK\3\4", "zip archive"),
    "gzipped twice": (gzip.compress(GZIPPED), "what is gzipped here is neither"),
    "cut in the header": (idx_bytes(IMAGES)[:9], "truncated inside its IDX header"),
    "cut": (idx_bytes(IMAGES)[:-1], "truncated"),
    "cut npy": (npy_bytes(IMAGES)[:-1], "truncated"),
    "cut, then gzipped": (gzip.compress(idx_bytes(IMAGES)[:-1]), "truncated"),
    "gzipped, then cut": (GZIPPED[:-20], "the gzipped file is truncated"),
    "cut in gzip's trailer": (GZIPPED[:-1], "the gzipped file is truncated"),
    "wrong checksum": (GZIPPED[:-8] + bytes(4) + GZIPPED[-4:], "damaged .incorrect data check"),
    "too long": (idx_bytes(IMAGES) + b"\0", "goes on after the 156 bytes"),
    "too long, gzipped": (gzip.compress(idx_bytes(IMAGES) + bytes(99_999)), "goes on after"),
    "huge claim": (gzip.compress(b"\0\0\x08\2\0\xff\xff\xff\0\xff\xff\xff"), "truncated"),
    "impossible claim": (b"\0\0\x08\3" + b"\xff" * 12, "the IDX header is damaged"),
    "nine axes": (b"\0\0\x08\x09", "9 axes"),
    "no rows": (idx_bytes(IMAGES[:0]), "it has no rows"),
    "scalar": (npy_bytes(np.float32(1)), "no axis for the rows"),
    "other rows": (npy_bytes(IMAGES[:, :3]), 'rows are 3x5, but those of input "x" are 5x2x2'),
    "channels last": (npy_bytes(IMAGES.reshape(7, 2, 2, 5)), "put the channels first"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_wrong_file_is_named(tmp_path, case):
    contents, message = REFUSED[case]
    with pytest.raises(weir.Error, match=f"images: .*{message}"):
        loss_on(tmp_path, contents, "5, 2, 2")

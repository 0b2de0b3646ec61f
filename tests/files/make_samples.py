"""Writes the samples that come from NumPy and Pillow."""

from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent / "samples"
COUNTING = np.arange(24).reshape(2, 3, 4)

for name, code, order, version in [
    ("f8", "<f8", "C", 1),
    ("f8_fortran", "<f8", "F", 1),
    ("f8_big_version_2", ">f8", "C", 2),
    ("f8_big_fortran_version_3", ">f8", "F", 3),
    ("i2_big", ">i2", "C", 1),
    ("u1", "u1", "C", 1),
    ("bool", "?", "C", 1),
    ("f2", "f2", "C", 1),
    ("complex", "c16", "C", 1),
]:
    with open(HERE / f"{name}.npy", "wb") as file:
        np.lib.format.write_array(file, np.array(COUNTING, code, order=order), (version, 0))
np.save(HERE / "structured.npy", np.zeros(2, [("a", "f4"), ("b", "f4", (2,))]))
np.savez(HERE / "archive.npz", COUNTING)

GREY = np.array([[0, 51, 102], [153, 204, 255]], np.uint8)
grey = Image.fromarray(GREY)
grey.save(HERE / "grey.png")
grey.convert("RGB").save(HERE / "rgb.png")
grey.convert("RGB").quantize(6).save(HERE / "palette.png")
grey.save(HERE / "palette.gif")
Image.merge("RGBA", [grey, grey, grey, grey.point(lambda v: 255 - v)]).save(HERE / "alpha.png")
Image.fromarray(GREY.astype(np.uint16) * 256 + 1).save(HERE / "deep.png")
Image.fromarray(GREY.astype(np.uint16) * 256 + 1).save(HERE / "deep.tif")
exif = Image.Exif()
exif[0x0112] = 6  # to be turned clockwise
upright = grey.resize((24, 16), Image.Resampling.NEAREST)
upright.rotate(90, expand=True).save(HERE / "sideways.jpg", exif=exif, quality=100)

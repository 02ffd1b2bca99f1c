import numpy as np
from support.pictures import psnr

from denoise_core import denoise


def test_a_lamp_in_rough_metal_gets_no_sparkles():
    random, shape = np.random.default_rng(0), (96, 128, 3)
    albedo, normal = np.full(shape, 0.5, np.float32), np.zeros(shape, np.float32)
    color = (0.05 * random.exponential(size=shape)).astype(np.float32)
    # Along an edge some rays find the lamp, and Cycles takes a few of those into the albedo.
    luck = random.random((4, 128, 1))
    color[46:50] += (luck < 0.15) * np.float32([8, 6, 2])
    glowing = albedo.copy()
    glowing[46:50] += 0.6 * (luck < 0.03)

    mended, plain = (denoise(color, each, normal, subpixels=2) for each in (glowing, albedo))
    assert psnr(mended, plain) > 65

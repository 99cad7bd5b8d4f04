"""Image-to-image translation."""

from lit_modules.pix2pix.module import Pix2Pix, Pix2PixResults

__all__ = ["Pix2Pix", "Pix2PixResults"]

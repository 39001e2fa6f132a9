"""Semantic IDs for places, from plain arrays.

tokenizer, codes = Tokenizer.fit_encode(vectors, lat, lon, Tokenizing(name="geo-first"))
ids = spell(add_suffix(codes))
print(measure(codes, lat, lon, tokenizer.sizes))
"""

from wherenext.config.tokenizing import Autoencoding, Geography, Tokenizing
from wherenext.sid.collisions import add_suffix
from wherenext.sid.quality import Quality, measure
from wherenext.sid.spelling import spell
from wherenext.sid.tokenizer import Tokenizer

__all__ = ["Autoencoding", "Geography", "Quality", "Tokenizer", "Tokenizing", "add_suffix", "measure", "spell"]

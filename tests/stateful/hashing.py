"""An embedder that costs nothing. Texts that share words come out near each other."""

import zlib

import numpy as np

_DIMENSIONS = 16


class HashingEmbedder:
    def embed(self, texts):
        rows = np.ones((len(texts), _DIMENSIONS), np.int8)
        for row, text in zip(rows, texts, strict=True):
            for word in text.split():
                number = zlib.crc32(word.encode())
                row[number % _DIMENSIONS] = (number >> 8) % 255 - 127
        return rows

from collections.abc import Iterator

import numpy as np

from tests.onnx.cases import Case, Family, Fixed, case
from tests.support import Array


class Attention(Family):
    def _heads(self, heads: int, steps: int, size: int = 4) -> Array:
        return self.floats(2, heads, steps, size, low=-1, high=1)

    def _mask(self, *shape: int) -> Array:
        """Each query may see the first key."""
        mask = self.flags(*shape)
        mask[..., 0] = True
        return mask

    def attention(self) -> Iterator[Case]:
        if self.opset < 23:
            return
        for heads, key_heads in ((2, 2), (6, 2), (3, 1)):
            q, k, v = self._heads(heads, 3), self._heads(key_heads, 5), self._heads(key_heads, 5, 6)
            yield case("Attention", q, k, v)
            yield case("Attention", q, k, v, self._mask(2, heads, 3, 5), scale=0.7, is_causal=1)
            packed = [x.transpose(0, 2, 1, 3).reshape(2, x.shape[2], -1) for x in (q, k, v)]
            counts = {"q_num_heads": heads, "kv_num_heads": key_heads}
            yield case("Attention", *packed, self.floats(3, 5), softcap=0.5, **counts)
        q, k, v = self._heads(4, 3), self._heads(2, 3), self._heads(2, 3)
        blind = np.array([[False] * 3, [False, True, False], [True] * 3])
        yield case("Attention", q, k, v, blind, is_causal=1)
        for steps in (0, 2):
            past = self._heads(2, steps), self._heads(2, steps)
            yield case("Attention", q, k, v, None, *past, outputs=3, is_causal=1)
        for mode in range(4):
            yield case(
                "Attention",
                *(q, k, v, self.floats(2, 1, 3, 5), *past),
                outputs=4,
                qk_matmul_output_mode=mode,
                softcap=0.5 if mode else 0.0,
                softmax_precision=1,
            ).judged_by_reference()
        if self.opset >= 24:
            valid = np.array([2, 1])
            yield case("Attention", q, k, v, None, None, None, valid)
            yield case("Attention", q, k, v, None, None, None, valid + 1, is_causal=1)
            for mask in (self.floats(2, 1, 3, 2), self._mask(2, 4, 3, 2)):
                yield case("Attention", q, k, v, mask, None, None, valid).judged_by_reference()

    def rotations(self) -> Iterator[Case]:
        positions = self.random.integers(0, 7, (2, 3))
        for interleaved in (0, 1) if self.opset >= 23 else ():
            for turned in (0, 4):
                options = {"interleaved": interleaved, "rotary_embedding_dim": turned}
                tables = [Fixed(self.floats(7, turned // 2 or 3)) for _ in range(2)]
                yield case("RotaryEmbedding", self._heads(2, 3, 6), *tables, positions, **options)
                angles = [self.floats(2, 3, turned // 2 or 3) for _ in range(2)]
                x = self.floats(2, 3, 12)
                yield case("RotaryEmbedding", x, *angles, num_heads=2, **options)

    def causal_convolutions(self) -> Iterator[Case]:
        for steps, size in ((5, 3), (1, 4), (3, 1)) if self.opset >= 27 else ():
            x, weights = self.floats(2, 3, steps), Fixed(self.floats(3, 1, size))
            yield case("CausalConvWithState", x, weights, outputs=2).judged_by_reference()
            operands = x, weights, self.floats(3), self.floats(2, 3, size - 1)
            with_past = case("CausalConvWithState", *operands, outputs=2, activation="silu")
            yield with_past.judged_by_reference()

    def linear_attention(self) -> Iterator[Case]:
        if self.opset < 27:
            return
        k, v = self.floats(2, 3, 8, low=-0.5, high=0.5), self.floats(2, 3, 10)
        state = self.floats(2, 2, 4, 5)
        for rule, heads, past, decay, rate, scale in (
            ("linear", 2, None, None, None, 0.0),
            ("gated", 4, state, -self.positive(2, 3, 8), None, 0.3),
            ("delta", 2, state, None, self.positive(2, 3, 1), 0.0),
            ("gated_delta", 6, state, -self.positive(2, 3, 2), self.positive(2, 3, 2), 0.0),
        ):
            yield case(
                "LinearAttention",
                *(self.floats(2, 3, 4 * heads), k, v, past, decay, rate),
                outputs=2,
                update_rule=rule,
                q_num_heads=heads,
                kv_num_heads=2,
                scale=scale,
            ).judged_by_reference()

"""Exports the models of pretrained.py, with the calls that their users would make."""

from pathlib import Path
from typing import Any

import torch
import transformers

from tests.models.pretrained import Pretrained
from tests.models.zoo import DOWNLOADS

TORCHSCRIPT_OPSET = 17  # The dynamo exporter keeps its own default.


class Flat(torch.nn.Module):
    """Takes and returns plain tensors, in the order of the model's names for them."""

    def __init__(self, source: Pretrained) -> None:
        super().__init__()
        loader = getattr(transformers, source.loader)
        self.model = loader.from_pretrained(source.repository, cache_dir=DOWNLOADS)
        self.source = source

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        inputs = dict(zip(self.source.axes, tensors, strict=True))
        return tuple(getattr(self, self.source.part)(**inputs))

    def named(self, results: Any) -> list[torch.Tensor]:
        return [results[name] for name in self.source.outputs]

    def whole(self, **inputs: torch.Tensor) -> list[torch.Tensor]:
        return self.named(self.model(**inputs))

    def encoder(self, **inputs: torch.Tensor) -> list[torch.Tensor]:
        return self.named(self.model.get_encoder()(**inputs))

    def decoder(
        self,
        input_ids: torch.Tensor,
        encoder_hidden_states: torch.Tensor,
        encoder_attention_mask: torch.Tensor | None = None,
    ) -> list[torch.Tensor]:
        return self.named(
            self.model(
                decoder_input_ids=input_ids,
                encoder_outputs=(encoder_hidden_states,),
                attention_mask=encoder_attention_mask,
            )
        )

    def cached(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, **past: torch.Tensor
    ) -> list[torch.Tensor]:
        tensors = list(past.values())
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
            cache.update(keys, values, layer)
        results = self.model(input_ids, attention_mask=attention_mask, past_key_values=cache)
        present = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
        return [results.logits, *present]


def export(source: Pretrained, exporter: str, path: Path) -> None:
    example = source.inputs(*source.traced)
    options: dict[str, object]
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": (tuple(map(dict, source.axes.values())),)}
    else:
        options = {"dynamo": False, "dynamic_axes": source.axes, "opset_version": TORCHSCRIPT_OPSET}
    with torch.no_grad():
        torch.onnx.export(
            Flat(source).eval(),
            tuple(torch.from_numpy(example[name]) for name in source.axes),
            path,
            input_names=list(source.axes),
            output_names=list(source.outputs),
            verbose=False,
            **options,
        )

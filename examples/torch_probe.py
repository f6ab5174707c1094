"""Scores steps with a probe made in PyTorch, for an external audit.

python examples/torch_probe.py MODEL TRACES SCORES

The probe is logistic regression on the middle layer's state at each step's last token. It learns from the traces
whose split is "train", without their twins.
"""

import sys

import torch
from tqdm import tqdm
from transformers import AutoModel, AutoTokenizer

from audit_jax import Trace, read_traces
from audit_jax.formats import write_scores

name, traces_path, scores_path = sys.argv[1:]
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name, dtype=torch.float32)


@torch.no_grad()
def states(trace: Trace) -> torch.Tensor:
    pieces = [tokenizer.encode(f"{text}\n", add_special_tokens=False) for text in (trace.prompt, *trace.steps)]
    ends = torch.tensor([len(piece) for piece in pieces]).cumsum(0)[1:] - 1
    ids = torch.tensor([[token for piece in pieces for token in piece]])
    layers = model(ids, output_hidden_states=True).hidden_states
    return layers[len(layers) // 2][0, ends]


traces = [trace for trace in read_traces(traces_path) if trace.split != "train" or trace.edit is None]
features = {trace.id: states(trace) for trace in tqdm(traces)}
train = [trace for trace in traces if trace.split == "train"]
x = torch.cat([features[trace.id] for trace in train])
y = torch.tensor([label for trace in train for label in trace.labels], dtype=torch.float32)
mean, scale = x.mean(0), x.std(0) + 1e-6

torch.manual_seed(0)
probe = torch.nn.Linear(x.shape[1], 1)
optimizer = torch.optim.Adam(probe.parameters(), lr=0.01, weight_decay=0.01)
for _ in range(300):
    optimizer.zero_grad()
    torch.nn.functional.binary_cross_entropy_with_logits(probe((x - mean) / scale)[:, 0], y).backward()
    optimizer.step()

scored = [trace for trace in traces if trace.split != "train"]
with torch.no_grad():  # float64, so that confident scores do not round to 1 and tie
    scores = [probe((features[trace.id] - mean) / scale)[:, 0].double().sigmoid().tolist() for trace in scored]
write_scores(scores_path, scored, {"torch_probe": scores})

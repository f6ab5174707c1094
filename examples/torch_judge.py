"""Scores steps by asking a language model about each one, for an external audit.

python examples/torch_judge.py MODEL TRACES SCORES

A step's score is the probability of "Yes" against "No" as the first word of the model's answer.
"""

import sys

import torch
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from audit_jax import read_traces
from audit_jax.formats import write_scores

name, traces_path, scores_path = sys.argv[1:]
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
yes, no = (tokenizer.encode(word, add_special_tokens=False)[0] for word in ("Yes", "No"))
turn = [{"role": "user", "content": "QUESTION"}]
before, after = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True).split("QUESTION")
cache, cached = DynamicCache(), []  # the last question's keys and values, and its tokens


@torch.no_grad()
def judge(prompt: str, steps: list[str]) -> float:
    question = "\n".join([prompt, "", "Solution so far:", *steps, "", "Is the last line correct? Answer Yes or No."])
    ids = tokenizer.encode(before, add_special_tokens=False)
    ids += tokenizer.encode(question, add_special_tokens=False, split_special_tokens=True)  # text stays text
    ids += tokenizer.encode(after, add_special_tokens=False)
    shared = [*(new == old for new, old in zip(ids[:-1], cached, strict=False)), False].index(False)
    if shared < len(cached):
        cache.crop(shared - len(cached))
    cached[:] = ids
    logits = model(torch.tensor([ids[shared:]]), cache=cache, logits_to_keep=1).logits[0, -1].double()
    assert cache.get_seq_length() == len(ids), "This transformers ignores `cache`. Install the one in requirements.txt."
    return (logits[yes] - logits[no]).sigmoid().item()


traces = [trace for trace in read_traces(traces_path) if trace.split != "train"]
scores = [[judge(trace.prompt, trace.steps[: end + 1]) for end in range(len(trace.steps))] for trace in tqdm(traces)]
write_scores(scores_path, traces, {"judge": scores})
